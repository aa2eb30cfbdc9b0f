"""Follows docs/three-pis.md on three emulated Arm machines, and breaks things on the way."""

import sys
from datetime import timedelta
from pathlib import Path

import tomlkit

import ddsq
from lab import cache, findings, mirror
from lab.images import Buildah, Containers
from lab.journal import say
from lab.laptop import open_laptop
from lab.machine import Machine
from lab.manual import blocks, for_debian
from lab.scheduling import in_spare_time, side_by_side
from lab.terminal import Terminal
from tests.support.compose import make_secrets
from tests.support.lab import HUB_ADDRESS, private_network
from tests.support.waiting import until

TESTBED_FILE = ".config/ddsq/testbed.toml"
#: All that emulation changes in the testbed file. A dead endpoint costs a whole boot timeout.
TIMEOUTS = {"boot_timeout_sec": 60}
#: What an endpoint's install may take for `cyclone`, in seconds of the host's CPU.
INSTALL_CPU_SEC = 53
CLOCK_PPM = 100
CPU_WORKERS = ("cpu-1", "cpu-2")


class ThreePis:
    def __init__(self, folder: Path) -> None:
        self.folder, self.page = folder, blocks("three-pis.md")
        self.controller = Machine("controller", 0, "pi-12", folder)
        self.pi1 = Machine("pi1", 1, "pi-12", folder, clock_ppm=-CLOCK_PPM)
        self.pi2 = Machine("pi2", 2, "pi-13", folder, clock_ppm=CLOCK_PPM, clock_ahead=timedelta(days=400))
        self.endpoints = [self.pi1, self.pi2]
        self.server_folder = folder / "server"
        mirror.serve({each.name: each.power_cycle for each in self.endpoints})

    def follow_the_page(self) -> None:
        steps = {
            "3. The service": self.start_service,
            "4. A campaign": self.run_campaign,
            "5. A tune": self.tune,
        }
        (endpoint,), (controller, doctor) = self.page["1. Each endpoint"], self.page["2. The controller"]
        assert list(self.page)[2:] == list(steps), "the page has a step that the lab does not follow"
        self.building = in_spare_time(self.build_server)
        side_by_side(
            lambda: self.install_endpoint(self.pi1, 12, endpoint),
            lambda: self.install_endpoint(self.pi2, 13, endpoint),
            lambda: self.install_controller(controller),
        )
        second_controller = in_spare_time(lambda: self.install_second_controller(controller))
        self.check_testbed(doctor)
        for heading, step in steps.items():
            step(*self.page[heading])
        self.check_second_controller(second_controller.get())

    def install_endpoint(self, machine: Machine, release: int, script: str) -> None:
        terminal, cpu_sec = self._log_in(machine), {"cyclone": 0.0, "fastdds": 0.0}
        for line in for_debian(script, release).splitlines():
            before = machine.cpu_sec()
            terminal.run(line)
            cpu_sec["fastdds" if "fastdds" in line else "cyclone"] += machine.cpu_sec() - before
        terminal.close()
        say(
            f"{machine.name}, Debian {release}: installed for cyclone in {cpu_sec['cyclone']:.0f} CPU s, "
            f"and for fastdds in {cpu_sec['fastdds']:.0f} more"
        )
        assert cpu_sec["cyclone"] <= INSTALL_CPU_SEC

    def install_controller(self, script: str) -> None:
        self.terminal = self._log_in(self.controller)
        hosts = "".join(f"{each.address} {each.name}.local\\n" for each in self.endpoints)
        self.terminal.run(f"printf '{hosts}' | sudo tee -a /etc/hosts")  # in place of mDNS
        before = self.controller.cpu_sec()
        self.terminal.run(script)
        say(f"controller, Debian 12: installed in {self.controller.cpu_sec() - before:.0f} CPU s")

    def install_second_controller(self, script: str) -> Machine:
        """Only its install is of interest: the other controller has the endpoints."""
        machine = Machine("controller-13", 3, "pi-13", self.folder)
        terminal = self._log_in(machine)
        before = machine.cpu_sec()
        terminal.run(script.splitlines()[0])
        terminal.close()
        say(f"controller-13, Debian 13: installed in {machine.cpu_sec() - before:.0f} CPU s")
        return machine

    def check_second_controller(self, machine: Machine) -> None:
        self._copy_client(machine)
        venv = ".local/share/ddsq/venv/bin"
        said = machine.ssh(f"set -a; . .config/ddsq/env; {venv}/ddsq status pis-check")
        say(f"controller-13, over TLS: {said.splitlines()[0]}")
        assert "2 done" in said

    def build_server(self) -> Containers:
        make_secrets(self.server_folder, HUB_ADDRESS)
        containers = Containers(self.server_folder, Buildah(self.folder))
        say("server: both images are built")
        return containers

    def start_server(self) -> None:
        self.server = self.building.get()
        self.server.up("redis")
        until(lambda: self.server.is_healthy("redis"), poll=1)
        self.server.up("flower")
        for name in CPU_WORKERS:
            self.server.up("cpu", name)
        say("server: Redis, Flower and two CPU workers run in their containers")

    def check_testbed(self, script: str) -> None:
        file = tomlkit.parse(self.controller.ssh(f"cat {TESTBED_FILE}")).unwrap() | TIMEOUTS
        for each in file["endpoints"]:
            each |= {"host": f"{each['name']}.local", "power_cycle": mirror.power_cycle_command(each["name"])}
        self.testbed = file
        self._save_testbed()
        said = self.terminal.run(script)
        say(said)
        findings.check_doctor(said)
        assert [each.boots for each in self.endpoints] == [2, 2]

    def start_service(self, script: str) -> None:
        self.start_server()
        self._copy_client(self.controller)
        *lines, following = script.splitlines()
        self.terminal.run("\n".join(lines))
        self.terminal.follow(following, until="serving")
        self.terminal.close()
        self.laptop = open_laptop(self.folder, self.server_folder / "client")
        say("controller: the service runs")

    def run_campaign(self, script: str) -> None:
        *submitting, watching, exporting = script.splitlines()
        self.laptop.run("\n".join(submitting))
        self.laptop.start(watching)
        self._await_measuring("pis-check")
        self.pi2.kill()
        say("pi2: killed in mid-test")
        until(lambda: self.pi2.power_cycles, 300, poll=1)
        say("pi2: ddsq has cycled its power")
        self.laptop.finish()
        self.laptop.run(exporting)
        assert (self.pi1.power_cycles, self.pi2.power_cycles) == (0, 1)
        findings.check_campaign("pis-check", self.endpoints)

    def tune(self, restarting: str, tuning: str) -> None:
        for each in self.testbed["endpoints"]:
            each["reboot"] = False
        self._save_testbed()
        self.controller.ssh(restarting)
        self.laptop.start(tuning.strip())

        self._await_measuring("pis-tune")
        self.controller.ssh("kill -KILL $(systemctl --user show --value --property MainPID ddsq-testbed)")
        say("controller: the worker killed in mid-test")
        self._await_another_result("pis-tune")
        say("controller: systemd has restarted the worker, and tests go on")

        self._await_measuring("pis-tune")
        self.controller.ssh(f"echo {cache.PASSWORD} | sudo -S reboot", may_hang_up=True)
        say("controller: rebooted in mid-test")
        until(lambda: self.controller.boots == 2, 120, poll=1)
        self._await_another_result("pis-tune")
        say("controller: tests go on, with nobody logged in")

        said = self.laptop.finish()
        say(said[said.index("Confirmed after") :])
        findings.check_tune("pis-tune", self.folder / "laptop/profiles")
        assert self.server.is_healthy("flower")
        findings.check_all_worked({name: self.server.log(name) for name in CPU_WORKERS})

    def _log_in(self, machine: Machine) -> Terminal:
        machine.await_login()
        machine.copy_project()
        say(f"{machine.name}: up, {machine.ssh('uname -srm')}")
        return machine.terminal()

    def _copy_client(self, machine: Machine) -> None:
        for file in (self.server_folder / "client").iterdir():
            machine.ssh(f"mkdir -p .config/ddsq; cat >.config/ddsq/{file.name}", file.read_bytes())

    def _save_testbed(self) -> None:
        self.controller.ssh(f"cat >{TESTBED_FILE}", tomlkit.dumps(self.testbed).encode())

    def _await_measuring(self, name: str) -> None:
        until(lambda: (test := ddsq.status(name).current) and test.phase == "measuring", 300, poll=0.3)

    def _await_another_result(self, name: str) -> None:
        done = ddsq.status(name).done
        until(lambda: ddsq.status(name).done > done, 300, poll=1)


if __name__ == "__main__":
    with private_network():
        ThreePis(Path(sys.argv[1])).follow_the_page()
