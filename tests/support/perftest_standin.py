"""A strict stand-in for RTI Perftest, which needs a licence. Its numbers are made up.

It rejects what Perftest rejects and has its traps: the iteration cap, reserved sizes, discovery and
subscribers with no timeout, and a publisher that does not flush. Participants meet in the folder STANDIN_DIR,
whose `journal` records each start and end. `faults.json` there maps a data length to a way of going wrong.
"""

import fcntl
import json
import os
import re
import signal
import struct
import sys
import time

FOLDER = os.environ.get("STANDIN_DIR", "")
SECOND = float(os.environ.get("STANDIN_SECOND", "1"))
VERSION = os.environ.get("STANDIN_VERSION", "4.3.0")
RELEASE = tuple(map(int, VERSION.split(".")[:2]))
RATE = 400_000  # samples a second: the default -numIter ends a ten-minute test early
CPU_PERCENT = 12.5
SLOW_END_SECONDS = 40
UNIT, MEAN, SIZE = (
    ("\u03bcs", "Avg", "Sample Size (Bytes)") if RELEASE >= (4, 0) else ("us", "Ave", "Length (Bytes)")
)

SWITCHES = {"pub", "sub", "besteffort", "multicast", "asynchronous", "noxmlqos", "cpu", "help"}
TEXTS = {"transport", "nic", "peer", "qosfile", "pubrate"} | ({"outputfile"} if RELEASE >= (4, 0) else set())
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
    "transportserverbindport": (7400, 1, 65535),
}
ONLY = {
    "pub": {
        "numsubscribers",
        "pidmultipubtest",
        "executiontime",
        "numiter",
        "latencycount",
        "batchsize",
        "pubrate",
    },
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
        print("Usage: perftest_cpp [options]", "-transport <kind>" if RELEASE >= (2, 3) else "-enableTCP")
        sys.exit(0 if RELEASE >= (3, 0) else 255)
    if not re.fullmatch(r"[1-9]\d{0,7}(:sleep|:spin)?", given.get("pubrate", "1")):
        reject("Bad value for -pubRate")
    if given.get("transport", "UDPv4") not in ("UDPv4", "UDPv6", "SHMEM", "TCP", "TLS", "DTLS", "WAN"):
        reject("Bad value for -transport")
    side, other = ("pub", "sub") if "pub" in given else ("sub", "pub")
    for flag in ONLY[other] & given.keys():
        reject(f"Cannot use -{flag} while setting -{side}.")
    options = {**{flag: limits[0] for flag, limits in NUMBERS.items()}, **given}
    large = options["datalen"] > 64_900
    if options["latencycount"] > options["numiter"]:
        reject("numIter must be greater than latencyCount")
    per_batch = max(1, options["batchsize"] // options["datalen"])
    if options["numiter"] // per_batch // options["latencycount"] * 8 > 400e6:
        reject("Not enough memory for the latency history")
    if 0 < given.get("batchsize", 0) < 2 * options["datalen"]:
        reject("Batching cannot be used if BatchSize is smaller than two samples")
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


def print_banner(side, options):
    lines = ["\nMode: THROUGHPUT TEST"] if side == "pub" else []
    lines += ["\nPerftest Configuration:"]
    settings = {"Reliability": "Best Effort" if "besteffort" in options else "Reliable", "Keyed": "No"}
    if side == "pub":
        batch, rate = options["batchsize"], options.get("pubrate", "").partition(":")
        settings |= {
            "Publisher ID": options["pidmultipubtest"],
            "Latency count": f"1 latency sample every {options['latencycount']} samples",
            "Data Size": options["datalen"],
            "Batching": f'{batch} Bytes (Use "-batchSize 0" to disable batching)' if batch else "No",
            "Publication Rate": f"{rate[0]} Samples/s ({rate[2].title() or 'Spin'})"
            if rate[0]
            else "Unlimited (Not set)",
            "Execution time": f"{options['executiontime']} seconds",
        }
    else:
        settings |= {"Subscriber ID": options["sidmultisubtest"], "Data Size": options["datalen"]}
    lines += [f"\t{key}: {value}" for key, value in settings.items()]
    lines += ["\nTransport Configuration:", f"\tKind: {options.get('transport', 'UDPv4 & SHMEM')}"]
    print(*lines, f"\tUse Multicast: {'multicast' in options}\n", sep="\n", file=sys.stderr)


def print_row(options, csv, legacy, flush=False):
    """`-cpu` adds a column."""
    cpu = "cpu" in options
    if RELEASE >= (3, 1):
        print(f"{csv},{CPU_PERCENT:8.2f}" if cpu else csv, flush=flush)
    else:
        print(f"{legacy} CPU {CPU_PERCENT:.2f}%" if cpu else legacy, flush=flush)


def print_header(options, title, columns):
    if RELEASE >= (3, 1):
        print(f"\n{title}")
        print(*columns, *(["CPU (%)"] if "cpu" in options else []), sep=", ")


def publish(name, options, fault):
    length, timed = options["datalen"], []
    rate = int(options.get("pubrate", str(RATE)).partition(":")[0])
    wait_for("sub", options["numsubscribers"], "announced")
    say(f"{name}.rate", str(rate))
    say(name, "sending")
    seconds = min(options["executiontime"] or 2**63, options["numiter"] // rate)
    if fault == "truncate":
        seconds //= 3
    pings = 10 if name == "pub_0" and fault != "no_echo" else 0
    statistics = [f"{each} ({UNIT})" for each in ("Ave", "Std", "Min", "Max")]
    for second in range(seconds):
        if fault == "crash":
            reject("Segmentation fault in the writer")
        if fault == "hang":
            forever()
        time.sleep(SECOND)
        if pings and not second:
            title = f"Intervals One-{'Way' if RELEASE >= (4, 0) else 'way'} Latency for {length} Bytes:"
            print_header(options, title, ["Length (Bytes)", f"Latency ({UNIT})", *statistics])
        for ping in range(pings):
            timed.append(100 + length // 10 + ping + second)
            csv, legacy = running_statistics(timed)
            print_row(
                options, f"{length:14},{timed[-1]:13},{csv}", f"One way Latency: {timed[-1]:6} us  {legacy}"
            )
    say(f"{name}.seconds", str(seconds))
    if fault == "slow_end":  # the news of the end takes a round trip
        time.sleep(SLOW_END_SECONDS * SECOND)
    say(name, "done")
    if timed:
        shares = ("50", "90", "99", "99.99", "99.9999")
        values = [sorted(timed)[int(len(timed) * float(share) / 100)] for share in shares]
        csv, legacy = running_statistics(timed)
        print_header(
            options, "One-way Latency Summary:", [SIZE, *statistics, *(f"{s}% ({UNIT})" for s in shares)]
        )
        legacy += "".join(f" {share}% {value} us" for share, value in zip(shares, values, strict=True))
        csv += "".join(f",{value:9}" for value in values)
        print_row(options, f"{length:19},{csv}", f"Length: {length:5} Latency: {legacy}")
    elif name == "pub_0":
        print("\nNo Pong samples have been received in the Publisher side.", file=sys.stderr)
        if fault == "no_echo" and RELEASE < (4, 3):
            time.sleep(3 * SECOND + 0.5)
            os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hang_at_exit":
        forever()
    by_timer = seconds == options["executiontime"]
    print("Finishing test due to timer..." if by_timer else "Finishing test...", file=sys.stderr)


def running_statistics(timed):
    mean, least, most = sum(timed) / len(timed), timed[0], max(timed)
    return (
        f"{mean:9.0f},{1:9.1f},{least:9},{most:9}",
        f"Ave {mean:.0f} us  Std 1.0 us  Min {least} us  Max {most} us",
    )


def subscribe(name, options, fault):
    length, publishers = options["datalen"], [f"pub_{n}" for n in range(options["numpublishers"])]
    wait_for("pub", len(publishers), "waiting")
    say(name, "announced")
    wait_for("pub", len(publishers), "sending", "done")
    full_rate = sum(int(state_of(f"{each}.rate")) for each in publishers)
    rates = [f"{MEAN} Samples/s", f"{MEAN} Mbps"]
    losses = ["Lost Samples", "Lost Samples (%)"]
    columns = ["Length (Bytes)", "Total Samples", "Samples/s", rates[0], "Mbps", rates[1], *losses]
    print_header(options, f"Interval Throughput for {length} Bytes:", columns)
    total, rows = full_rate, 0  # the first second has no row
    while True:
        seconds = int(state_of("pub_0.seconds") or 2**62)
        sent_all = rows >= max(1, seconds - seconds // 50 - 1)  # and each row takes a little over a second
        ended = all(state_of(each) == "done" for each in publishers)
        if sent_all and ended and fault != "no_marker":
            break
        if sent_all or not ended:
            time.sleep(SECOND)
        if sent_all and fault not in ("no_marker", "slow_end"):
            continue
        # In this order, since the publisher may end between the two looks.
        sending = fault != "hang" and (lock("pub_0", fcntl.F_OFD_GETLK) or state_of("pub_0") == "done")
        rate = full_rate if sending and not sent_all else 0
        total, rows = total + rate, rows + 1
        mean = (total - full_rate) // rows
        mbps, mean_mbps = rate * length * 8 / 1e6, mean * length * 8 / 1e6
        print_row(
            options,
            f"{length:14},{total:14},{rate:11},{mean:14},{mbps:9.1f},{mean_mbps:10.1f},{0:13},{0:17.2f}",
            f"Packets: {total:8}  Packets/s: {rate:7}  Packets/s(ave): {mean:7}  Mbps: {mbps:7.1f}  "
            f"Mbps(ave): {mean_mbps:7.1f}  Lost:     0 (0.00%)",
            flush=True,
        )
    total, mbps = max(total + 1, seconds * full_rate), full_rate * length * 8 / 1e6
    print_header(options, "Throughput Summary:", [SIZE, "Total Samples", *rates, *losses])
    print_row(
        options,
        f"{length:19},{total:14},{full_rate:14},{mbps:12.1f},{0:13},{0:17.2f}",
        f"Length: {length:5}  Packets: {total:8}  Packets/s(ave): {full_rate:7}  Mbps(ave): {mbps:7.1f}  "
        "Lost:     0 (0.00%)",
    )
    print("Finishing test...", file=sys.stderr)


def main():
    sys.stdout.reconfigure(line_buffering=os.environ.get("_STDBUF_O") == "L")  # as stdbuf does to a C program
    if RELEASE >= (2, 4):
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
        print("[RTI LICENSE ERROR] | RTI Connext DDS: The license has expired")
        reject("Problem creating participant.")
    print_banner(side, options)
    say(f"{name}.seconds", "")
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
