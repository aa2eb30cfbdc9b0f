"""A strict stand-in for RTI Perftest, which needs a licence. Its numbers are made up.

It rejects what Perftest rejects and has its traps: the iteration cap, reserved sizes, discovery and
subscribers with no timeout, and a publisher that does not flush. Participants meet in the folder STANDIN_DIR,
whose `journal` records each start and end. `faults.json` there maps a data length to a way of going wrong.
"""

import fcntl
import json
import os
import struct
import sys
import time

FOLDER = os.environ.get("STANDIN_DIR", "")
SECOND = float(os.environ.get("STANDIN_SECOND", "1"))
VERSION = os.environ.get("STANDIN_VERSION", "4.3.0")
RELEASE = tuple(map(int, VERSION.split(".")[:2]))
RATE = 400_000  # samples a second: the default -numIter ends a ten-minute test early

SWITCHES = {"pub", "sub", "besteffort", "multicast", "asynchronous", "noxmlqos", "help"}
TEXTS = {"transport", "nic", "peer", "qosfile"} | ({"outputfile"} if RELEASE >= (4, 0) else set())
NUMBERS = {  # default, least, most
    "datalen": (100, 28, 2147482620),
    "durability": (0, 0, 3),
    "domain": (1, 0, 250),
    "numsubscribers": (1, 1, 2**31),
    "pidmultipubtest": (0, 0, 2**31),
    "executiontime": (0, 1, 2**63),
    "numiter": (100_000_000, 1, 2**63),
    "latencycount": (10_000, 1, 2**63),
    "batchsize": (8192, 0, 63000),
    "numpublishers": (1, 1, 2**31),
    "sidmultisubtest": (0, 0, 2**31),
}
ONLY = {
    "pub": {"numsubscribers", "pidmultipubtest", "executiontime", "numiter", "latencycount", "batchsize"},
    "sub": {"numpublishers", "sidmultisubtest"},
}


def reject(message):
    print(f"{message}\nTest ended.", file=sys.stderr)
    sys.exit(255)


def parse(words):
    given = {}
    while words:
        flag = words.pop(0).lower().removeprefix("-")
        if flag not in {*SWITCHES, *TEXTS, *NUMBERS}:
            reject(f"Cannot parse '-{flag}', invalid input.")
        if flag not in SWITCHES and not words:
            reject(f"Missing value after -{flag}")
        given[flag] = True if flag in SWITCHES else words.pop(0)
        if flag in NUMBERS:
            if not given[flag].isdigit() or not NUMBERS[flag][1] <= int(given[flag]) <= NUMBERS[flag][2]:
                reject(f"Bad value for -{flag}")
            given[flag] = int(given[flag])
    if "help" in given:
        sys.exit(0)
    side, other = ("pub", "sub") if "pub" in given else ("sub", "pub")
    for flag in ONLY[other] & given.keys():
        reject(f"Cannot use -{flag} while setting -{side}.")
    options = {**{flag: limits[0] for flag, limits in NUMBERS.items()}, **given}
    large = options["datalen"] > 64_900
    if options["latencycount"] > options["numiter"]:
        reject("numIter must be greater than latencyCount")
    if options["numiter"] // options["latencycount"] * 8 > 400e6:
        reject("Not enough memory for the latency history")
    if large and given.get("batchsize"):
        reject("Batching cannot be used with large data")
    if large and side == "pub" and RELEASE >= (4, 2) and not {"besteffort", "asynchronous"} & given.keys():
        reject("Reliable fragmented data requires asynchronous writer")
    if "noxmlqos" not in given and not os.path.exists(given.get("qosfile", "perftest_qos_profiles.xml")):
        reject("Problem loading the QoS file")
    return side, options


def journal(event, **details):
    with open(f"{FOLDER}/journal", "a") as file:
        file.write(json.dumps({"event": event, "at": time.time(), **details}) + "\n")


def lock(name, command):
    """A participant is alive while its file is locked, whatever namespace it is in."""
    descriptor = os.open(f"{FOLDER}/{name}.lock", os.O_RDWR | os.O_CREAT)
    answer = fcntl.fcntl(descriptor, command, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0))
    if command == fcntl.F_OFD_GETLK:
        os.close(descriptor)
    return struct.unpack("hhqqi", answer)[0] != fcntl.F_UNLCK


def say(name, state):
    with open(f"{FOLDER}/{name}.new", "w") as file:
        file.write(state)
    os.replace(f"{FOLDER}/{name}.new", f"{FOLDER}/{name}.state")


def state_of(name):
    try:
        with open(f"{FOLDER}/{name}.state") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def wait_for(side, count, *states):
    for name in (f"{side}_{number}" for number in range(count)):
        while not (state_of(name) in states and (state_of(name) == "done" or lock(name, fcntl.F_OFD_GETLK))):
            time.sleep(0.02)


def forever():
    while True:
        time.sleep(1)


def publish(name, options, fault):
    length = options["datalen"]
    wait_for("sub", options["numsubscribers"], "announced")
    say(name, "sending")
    seconds = min(options["executiontime"] or 2**63, options["numiter"] // RATE)
    if name == "pub_0" and RELEASE >= (3, 1):
        unit = "\u03bcs" if RELEASE >= (4, 0) else "us"
        print(f"\nIntervals One-Way Latency for {length} Bytes:")
        print("Length (Bytes)", *(f"{c} ({unit})" for c in ("Latency", "Ave", "Std", "Min", "Max")), sep=", ")
    for second in range(seconds // 3 if fault == "truncate" else seconds):
        if fault == "crash":
            reject("Segmentation fault in the writer")
        if fault == "hang":
            forever()
        time.sleep(SECOND)
        for ping in range(10 if name == "pub_0" else 0):
            value = 100 + length // 10 + ping + second
            if RELEASE >= (3, 1):
                print(f"{length:14},{value:13},{value:9},{1:9.1f},{value:9},{value:9}")
            else:
                print(
                    f"One way Latency: {value:6} us  Ave {value} us  Std 1.0 us  Min {value} us  Max {value} us"
                )
    say(name, "done")


def subscribe(name, options, fault):
    length, publishers = options["datalen"], options["numpublishers"]
    wait_for("pub", publishers, "waiting")
    say(name, "announced")
    wait_for("pub", publishers, "sending", "done")
    if RELEASE >= (3, 1):
        mean = "Avg" if RELEASE >= (4, 0) else "Ave"
        print(f"\nInterval Throughput for {length} Bytes:")
        print(
            f"Length (Bytes), Total Samples,  Samples/s, {mean} Samples/s,     Mbps,  {mean} Mbps, ", end=""
        )
        print("Lost Samples, Lost Samples (%)", flush=True)
    total, over = 0, False
    time.sleep(SECOND * (1.2 if fault == "no_marker" else 0))  # as in real files, the first second has no row
    while fault == "no_marker" or not over:
        time.sleep(SECOND)
        rate = 0 if over or not (state_of("pub_0") == "done" or lock("pub_0", fcntl.F_OFD_GETLK)) else RATE
        over = all(state_of(f"pub_{number}") == "done" for number in range(publishers))
        total, mbps = total + rate, rate * length * 8 / 1e6
        if RELEASE >= (3, 1):
            row = f"{length:14},{total:14},{rate:11},{rate:14},{mbps:9.1f},{mbps:10.1f},{0:13},{0:17.2f}"
        else:
            rates = (
                f"Packets/s: {rate:7}  Packets/s(ave): {rate:7}  Mbps: {mbps:7.1f}  Mbps(ave): {mbps:7.1f}"
            )
            row = f"Packets: {total:8}  {rates}  Lost:     0 (0.00%)"
        print(row, flush=True)
    if RELEASE >= (4, 0):
        print("\nThroughput Summary:")
        print(
            "Sample Size (Bytes), Total Samples, Avg Samples/s,    Avg Mbps, Lost Samples, Lost Samples (%)"
        )
        print(f"{length:19},{total + 1:14},{RATE:14},{mbps:12.1f},{0:13},{0:17.2f}")


def main():
    print(f"RTI Perftest {VERSION} (stand-in)", file=sys.stderr)
    side, options = parse(sys.argv[1:])
    name = f"{side}_{options['pidmultipubtest' if side == 'pub' else 'sidmultisubtest']}"
    length = options["datalen"]
    try:
        with open(f"{FOLDER}/faults.json") as file:
            fault = json.load(file).get(str(length))
    except FileNotFoundError:
        fault = None
    if fault == "licence":
        reject("RTI Connext DDS license has expired")
    say(name, "waiting")
    try:
        lock(name, fcntl.F_OFD_SETLK)
    except OSError:
        journal("overlap", name=name, length=length)
        forever()
    with open("/proc/sys/kernel/random/boot_id") as file:
        journal("start", name=name, length=length, boot_id=file.read().strip(), arguments=sys.argv[1:])
    if fault == "no_discovery" or 1262 <= length <= 1264:
        forever()
    (publish if side == "pub" else subscribe)(name, options, fault)
    journal("end", name=name, length=length)
    print("Test ended.", file=sys.stderr)


if __name__ == "__main__":
    main()
