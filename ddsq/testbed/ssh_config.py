"""What the user's SSH config says of a host. OpenSSH itself reads it: paramiko skips Include and ProxyJump."""

import os
import pwd
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ddsq.errors import TestbedError
from ddsq.files import cache_folder, write_whole
from ddsq.spec.endpoint import EndpointSettings
from ddsq.testbed.file import Testbed

SYSTEM_CONFIG = "/etc/ssh/ssh_config"


@dataclass(frozen=True)
class Route:
    host: str
    port: int
    user: str
    keys: list[str]
    proxy: str | None
    known_as: str  #: the name under which its host key is on record
    known_hosts: list[Path]

    @property
    def login_command(self) -> str:
        return f"ssh -p {self.port} {self.user}@{self.host}"


def _ssh(testbed: Testbed) -> list[str]:
    """The command that reads the user's config and then the system's, or else the testbed's own alone."""
    if testbed.ssh_config:
        return ["ssh", "-F", str(Path(testbed.ssh_config).expanduser())]
    if Path.home() == Path(pwd.getpwuid(os.getuid()).pw_dir):
        return ["ssh"]
    # OpenSSH takes no notice of $HOME, and given one file with -F it skips the system's.
    both = cache_folder() / "ssh_config"
    write_whole(both, f'Include "{Path.home()}/.ssh/config"\nInclude {SYSTEM_CONFIG}\n'.encode())
    return ["ssh", "-F", str(both)]


def find_route(endpoint: EndpointSettings, testbed: Testbed) -> Route:
    ssh = _ssh(testbed)
    given = {"-l": endpoint.user, "-p": endpoint.port}
    flags = [word for flag, value in given.items() if value for word in (flag, str(value))]
    done = _openssh([*ssh, "-G", *flags, "--", str(endpoint.host)])
    if done.returncode:
        raise TestbedError(f"{endpoint.name}: the SSH config cannot be read: {done.stderr.strip()}")
    pairs = [line.partition(" ")[::2] for line in done.stdout.splitlines()]
    options = dict(pairs)
    host, port, user = options["hostname"], int(options["port"]), options["user"]

    def expand(text: str) -> str:
        for token, value in {
            "%h": host,
            "%p": port,
            "%r": user,
            "%n": endpoint.host,
            "%d": Path.home(),
        }.items():
            text = text.replace(token, str(value))
        return text

    if endpoint.key and not Path(endpoint.key).expanduser().is_file():
        raise TestbedError(f"{endpoint.name}: the key {endpoint.key} does not exist; correct `key`")
    named = (
        [endpoint.key] if endpoint.key else [expand(value) for key, value in pairs if key == "identityfile"]
    )
    keys = [str(path) for path in (Path(name).expanduser() for name in named) if path.is_file()]

    proxy = expand(options["proxycommand"]) if "proxycommand" in options else None
    if "proxyjump" in options:
        earlier, _, last = options["proxyjump"].rpartition(",")
        hops = ["-J", earlier] if earlier else []
        proxy = shlex.join([*ssh, "-o", "BatchMode=yes", *hops, "-W", f"[{host}]:{port}", f"ssh://{last}"])

    usual = f"~/.ssh/known_hosts {options['userknownhostsfile']} {options['globalknownhostsfile']}".split()
    files = [Path(name).expanduser() for name in ([testbed.known_hosts] if testbed.known_hosts else usual)]
    known_as = options.get("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}")
    return Route(host, port, user, keys, proxy, known_as, list(dict.fromkeys(files)))


def host_key_lines(route: Route) -> list[str]:
    """The host's entries in the known_hosts files, hashed or not, less any key that is revoked."""
    found = (
        _openssh(["ssh-keygen", "-F", route.known_as, "-f", str(f)]) for f in route.known_hosts if f.exists()
    )
    lines = [line for done in found for line in done.stdout.splitlines()]
    revoked = {line.split()[3] for line in lines if line.startswith("@revoked")}
    return [line for line in lines if line[0] not in "#@" and line.split()[2] not in revoked]


def _openssh(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise TestbedError("OpenSSH's client is missing: sudo apt-get install openssh-client") from None
    except subprocess.TimeoutExpired:
        raise TestbedError(f"{command[0]} hangs while it reads the SSH config") from None
