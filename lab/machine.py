"""A Debian system under QEMU, on the lab's bridge."""

import subprocess
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from lab import cache
from lab.manual import ROOT
from lab.terminal import Terminal
from tests.support.lab import shell
from tests.support.waiting import until

#: The emulator, and the kernel's name for its console. The processor is a Raspberry Pi 4's.
BOARDS = {
    "arm64": ("qemu-system-aarch64 -M virt -cpu cortex-a72", "ttyAMA0"),
    "amd64": ("qemu-system-x86_64 -M q35 -cpu Nehalem", "ttyS0"),
}
SSH = ["ssh", "-q", "-F", "/dev/null", "-i", str(cache.KEY), "-o", "ConnectTimeout=30"]
SSH += ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"]  # the bridge has no way in
FASTER = "mitigations=off init_on_alloc=0 audit=0 apparmor=0 norandmaps"
ADJTIMEX_UNITS_PER_PPM = 65536


class Machine:
    def __init__(
        self,
        name: str,
        number: int,
        system: str,
        folder: Path,
        *,
        architecture: str = "arm64",
        cores: int = 1,
        memory_mb: int = 1024,
        clock_ahead: timedelta = timedelta(),
        clock_ppm: int = 0,
    ) -> None:
        self.name, self.address = name, f"10.77.0.{10 + number}"
        self.boots = self.power_cycles = 0
        self._folder, self._clock_ahead = folder, clock_ahead
        image, disk, tap = cache.FOLDER / system, folder / f"{name}.qcow2", f"tap{number}"
        subprocess.run(
            ["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", image / "disk.img", disk],
            check=True,
        )
        shell(f"ip tuntap add dev {tap} mode tap; ip link set {tap} master hub up")
        emulator, console = BOARDS[architecture]
        kernel = (
            f"console={console} quiet panic=-1 rw net.ifnames=0 {FASTER} systemd.hostname={name} "
            f"systemd.setenv=ADDRESS={self.address} systemd.setenv=FREQUENCY={clock_ppm * ADJTIMEX_UNITS_PER_PPM}"
        )
        self._qemu = [
            *f"{emulator} -accel tcg -smp {cores} -m {memory_mb} -nodefaults -display none -no-reboot".split(),
            *[
                "-serial",
                "stdio",
                "-kernel",
                image / "vmlinuz",
                "-initrd",
                image / "initrd",
                "-append",
                kernel,
            ],
            *["-drive", f"file={disk},if=none,id=disk,cache=unsafe", "-device", "virtio-blk-pci,drive=disk"],
            *["-netdev", f"tap,id=net,ifname={tap},script=no,downscript=no"],
            *["-device", f"virtio-net-pci,netdev=net,romfile=,mac=02:00:00:00:01:{number:02}"],
            *["-device", "virtio-rng-pci"],
        ]
        self._switch_on()

    def _switch_on(self) -> None:
        self._power = threading.Thread(target=self._keep_booting, daemon=True)
        self._power.start()

    def _keep_booting(self) -> None:
        """Each reboot is a fresh process, since a reset within QEMU takes ten times as long."""
        while True:
            now = datetime.now(UTC) + self._clock_ahead
            command = [*self._qemu, "-rtc", f"base={now:%Y-%m-%dT%H:%M:%S}"]
            with (self._folder / f"{self.name}.console.log").open("a") as log:
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            self.boots += 1
            if self._process.wait() != 0:
                return

    def kill(self) -> None:
        """It stays off until its power is cycled."""
        while self._power.is_alive():
            self._process.kill()
            self._power.join(0.1)

    def power_cycle(self) -> None:
        self.kill()
        self.power_cycles += 1
        self._switch_on()

    def cpu_sec(self) -> float:
        """That the host has spent on it since it last booted."""
        times = psutil.Process(self._process.pid).cpu_times()
        return times.user + times.system

    def ssh(self, script: str, stdin: bytes = b"", may_hang_up: bool = False) -> str:
        command = [*SSH, f"pi@{self.address}", script]
        done = subprocess.run(command, input=stdin, capture_output=True)
        is_done = done.returncode == 0 or (may_hang_up and done.returncode == 255)
        assert is_done, f"`{script}` failed on {self.name}: {done.stderr.decode()}"
        return done.stdout.decode()

    def await_login(self) -> None:
        def lets_in() -> bool:
            assert self._power.is_alive(), f"{self.name} has stopped; see its console's log in {self._folder}"
            command = [*SSH, f"pi@{self.address}", "true"]
            return subprocess.run(command).returncode == 0

        until(lets_in, timeout=300, poll=1)

    def copy_project(self) -> None:
        """To ~/ddsq, as a clone would have it, with changes that are not yet committed."""
        script = (
            "git ls-files -z --cached --others --exclude-standard | tar -c --null -T - --ignore-failed-read"
        )
        archive = subprocess.run(script, shell=True, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        self.ssh("mkdir ddsq && tar -xm -C ddsq", archive)

    def terminal(self) -> Terminal:
        command = [*SSH, "-tt", f"pi@{self.address}", "cd ddsq; TERM=dumb exec bash --norc"]
        return Terminal(command, self._folder / f"{self.name}.log")
