"""SSH endpoints that really go down and come back: sshd in namespaces, on a bridge with no way out."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil
import tomlkit

from tests.support.needs import require
from tests.support.standin import Standin
from tests.support.waiting import family, signal_family, until

CLONE_NEWNET = 0x40000000
SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
HUB_ADDRESS = "10.77.0.1"

BOOT = """
[ $$ = 1 ] || exit 9
mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd; mkfifo -m 666 /run/power
mount -t sysfs sysfs /sys
[ ! -e ~/.bashrc ] || mount --bind /dev/null ~/.bashrc
printf '[ ! -r "%s" ] || . "%s"; eval "$SSH_ORIGINAL_COMMAND"' "$FOLDER/on_login" "$FOLDER/on_login" >/run/login
cat /proc/sys/kernel/random/uuid >/run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
[ ! -e "$FOLDER/on_boot" ] || . "$FOLDER/on_boot"
"$SSHD" -D -e -f /dev/null -h "$LAB/host_key" -o AuthorizedKeysFile="${KEYS:-$LAB/key.pub}" -o StrictModes=no \
  -o UsePAM=no -o PidFile=none -o PasswordAuthentication=no -o PermitUserRC=no \
  -o ForceCommand=". /run/login" 2>>"$FOLDER/sshd.log" &
cat /run/power >/dev/null & wait $!
"""
POWER = """
while :; do
  while [ -e "$FOLDER/off" ]; do sleep 0.05; done
  echo >>"$FOLDER/boots"
  unshare --pid --fork --mount-proc --kill-child sh -c "$BOOT"
done
"""


def shell(script, *prefix):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    done = subprocess.run([*prefix, "sh", "-ec", script], capture_output=True, text=True, env={"PATH": path})
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def private_network():
    """Moves this thread, and all that it starts, into a new network namespace with a bridge."""
    require(os.geteuid() == 0, "network namespaces need root")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        require(libc.unshare(CLONE_NEWNET) == 0, "this machine allows no network namespaces")
        try:
            shell(
                "ip link set lo up; ip link add name hub type bridge mcast_snooping 0;"
                f"ip link set hub address 02:00:00:00:00:01 up; ip addr add {HUB_ADDRESS}/24 dev hub"
            )
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


class Host:
    """A network namespace on the bridge of `private_network`."""

    def __init__(self, number):
        self.address, self.port = f"10.77.0.{10 + number}", f"port{number}"
        self._holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        pid = self._holder.pid
        until(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/thread-self/ns/net"))
        self.enter = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        shell(f"ip link add name {self.port} type veth peer name eth0 netns {pid}")
        shell(f"ip link set {self.port} master hub up")
        self.run(f"ip link set lo up; ip addr add {self.address}/24 dev eth0; ip link set eth0 up")

    def run(self, script):
        return shell(script, *self.enter)

    def fall_silent(self):
        """Packets vanish, with no reset and no loss of carrier."""
        shell(f"ip link set {self.port} nomaster")

    def flap(self, seconds=0.1):
        """The cable is pulled for a moment."""
        shell(f"ip link set {self.port} down; sleep {seconds}; ip link set {self.port} up")

    def reconnect(self):
        shell(f"ip link set {self.port} master hub")

    def close(self):
        self._holder.stdin.close()
        self._holder.wait()


class Machine(Host):
    def __init__(self, lab, number, role, on_boot):
        super().__init__(number)
        self.name, self.role, self.folder = f"pi{number}", role, lab / f"pi{number}"
        self.folder.mkdir()
        (self.folder / "on_boot").write_text(on_boot)
        env = {**os.environ, "FOLDER": str(self.folder), "LAB": str(lab), "SSHD": SSHD, "BOOT": BOOT}
        env.pop("DDSQ_DATA", None)
        command = ["setpriv", "--pdeathsig", "KILL", *self.enter, "sh", "-c", POWER]
        self._power = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)

    @property
    def boots(self):
        return len((self.folder / "boots").read_text())

    def on_login(self, script):
        """Shell that each SSH session runs first, as it would a .bashrc: a banner, say."""
        (self.folder / "on_login").write_text(script)

    def is_up(self):
        with suppress(OSError), socket.create_connection((self.address, 22), 1):
            return True
        return False

    def crash(self):
        """Everything on it dies, and it boots again."""
        for child in family(self._power.pid)[1:]:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def switch_off(self):
        (self.folder / "off").touch()
        self.crash()

    def switch_on(self):
        (self.folder / "off").unlink(missing_ok=True)

    def close(self):
        (self.folder / "off").touch()
        signal_family(self._power.pid, signal.SIGKILL)
        self._power.wait()
        super().close()


class Lab:
    def __init__(self, folder, machines, standin):
        self.folder, self.machines, self.standin = folder, machines, standin

    def testbed_file(self, name="lab", endpoint=None, machines=None, **settings):
        """`endpoint` overrides the keys of every endpoint; None removes one."""
        endpoints = []
        for machine in machines or self.machines:
            keys = {
                "name": machine.name,
                "host": machine.address,
                "role": machine.role,
                "user": "root",
                "key": str(self.folder / "key"),
                "reboot": "echo >/run/power",
                "workdir": str(machine.folder / "work dir"),
                "python": sys.executable,
                "perftest": str(self.standin.program),
                "env": self.standin.env,
                **(endpoint(machine) if callable(endpoint) else endpoint or {}),
            }
            endpoints.append({key: value for key, value in keys.items() if value is not None})
        usual = {"ssh_config": "/dev/null", "known_hosts": str(self.folder / "known_hosts")}
        timeouts = {"ssh_timeout_sec": 5, "boot_timeout_sec": 15}
        table = {"name": name, **usual, **timeouts, **settings, "endpoints": endpoints}
        path = self.folder / f"{name}.toml"
        path.write_text(tomlkit.dumps({key: value for key, value in table.items() if value is not None}))
        return path


@contextmanager
def open_lab(folder, roles=("pub", "sub"), on_boot="", **standin):
    require(SSHD, "sshd is missing")
    folder.mkdir()
    with private_network(), ExitStack() as stack:
        shell(f"cd {folder}; for k in key host_key; do ssh-keygen -q -t ed25519 -N '' -f $k; done")
        machines = []
        for number, role in enumerate(roles, 1):
            machines.append(Machine(folder, number, role, on_boot))
            stack.callback(machines[-1].close)
        host_key = (folder / "host_key.pub").read_text()
        (folder / "known_hosts").write_text("".join(f"{each.address} {host_key}" for each in machines))
        until(lambda: all(machine.is_up() for machine in machines))
        yield Lab(folder, machines, Standin(folder / "standin", **standin))
