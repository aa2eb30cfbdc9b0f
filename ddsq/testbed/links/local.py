"""The network of the `local` testbed. Nothing here changes the machine's own."""

import secrets
import shlex
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from ddsq.errors import TestbedError
from ddsq.files import cache_folder
from ddsq.spec.link import Shaping
from ddsq.testbed.links.base import Link, LinkEnd, LinkError
from ddsq.testbed.links.namespace import Namespace, find_program
from ddsq.testbed.links.shaping import shape

INTERFACE = "eth0"
ADDRESSES = {"pub": "10.213.0.1", "sub": "10.213.0.2"}
WAYS_OUT = (
    "Run ddsq as root, allow user namespaces (on Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), "
    "give a container --cap-add SYS_ADMIN --cap-add NET_ADMIN, or use a testbed of two SSH endpoints"
)


class LoopbackLink(Link):
    """One namespace with only loopback, so that nothing listens on the machine's addresses."""

    def __init__(self) -> None:
        with ExitStack() as stack:
            self._namespace = Namespace("local", ["net"])
            stack.callback(self._namespace.close)
            script = "ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo src 127.0.0.1"
            self._namespace.run("start loopback", script)
            self._namespace.check_entry()
            stack.pop_all()

    def wrap(self, side: str, command: str) -> str:
        return self._namespace.wrap(command)

    def close(self) -> None:
        self._namespace.close()


class SplitLink(Link):
    """Two namespaces that pass for two machines, and a shaped cable between them."""

    def __init__(self, shaping: Shaping) -> None:
        self._sides: dict[str, Namespace] = {}
        with ExitStack() as stack:
            stack.callback(self.close)
            try:
                self._connect()
            except TestbedError as error:
                cause = str(error).removeprefix("local: ")
                raise TestbedError(
                    f"local: the link {shaping.label} needs network namespaces, "
                    f"which this machine refuses ({cause}). {WAYS_OUT}"
                ) from None
            self._on_both_sides(lambda _, namespace: shape(namespace, INTERFACE, shaping))
            stack.pop_all()

    def address(self, endpoint: LinkEnd, side: str) -> str:
        return ADDRESSES[side]

    def interface(self, endpoint: LinkEnd, side: str) -> str:
        return INTERFACE

    def wrap(self, side: str, command: str) -> str:
        return self._sides[side].wrap(command)

    def close(self) -> None:
        for namespace in self._sides.values():
            namespace.close()

    def _connect(self) -> None:
        kinds = ["net", "mount", "ipc"]
        pub = self._sides["pub"] = Namespace("local", kinds)
        sub = self._sides["sub"] = Namespace("local", kinds, parent=pub)
        pub.run(
            "lay a cable", f"ip link add name {INTERFACE} type veth peer name {INTERFACE} netns {sub.pid}"
        )
        self._on_both_sides(lambda side, namespace: namespace.run("set up a side", _side_script(side)))
        sub.check_entry()

    def _on_both_sides(self, step: Callable[[str, Namespace], object]) -> None:
        with ThreadPoolExecutor(len(self._sides)) as pool:
            list(pool.map(step, self._sides, self._sides.values()))


def _side_script(side: str) -> str:
    """Vendors use shared memory, and so miss the link, if they find that they are on one machine."""
    return f"""set -e
        ip link set lo up
        ip link set {INTERFACE} addrgenmode none 2>/dev/null || true  # no IPv6, which is not shaped
        ip address add {ADDRESSES[side]}/24 broadcast + dev {INTERFACE}
        ip link set {INTERFACE} up
        ip route add default dev {INTERFACE}
        cache={shlex.quote(str(cache_folder().resolve()))}
        cd "$cache" 2>/dev/null || cache=
        mount -t tmpfs tmpfs /dev/shm
        case $cache in /dev/shm/*) mkdir -p "$cache" && mount --no-canonicalize --bind . "$cache" ;; esac
        echo {secrets.token_hex(16)} >/dev/shm/machine-id
        [ ! -e /etc/machine-id ] || mount --bind /dev/shm/machine-id /etc/machine-id
    """


def loopback_link() -> Link:
    """A loopback of its own, or the machine's where namespaces are not to be had."""
    try:
        return LoopbackLink()
    except TestbedError:
        return Link()


def split_link(shaping: Shaping) -> Link:
    """Raises LinkError if this machine cannot make it."""
    if sys.platform != "linux":
        raise LinkError(f"local: the link {shaping.label} needs Linux; use a testbed of two SSH endpoints")
    try:
        for program in ("ip", "tc", "unshare", "nsenter", "mount", "env"):
            find_program(program)
    except TestbedError as error:
        raise LinkError(f"local: cannot make the link {shaping.label}: {error}") from None
    try:
        return SplitLink(shaping)
    except TestbedError as error:
        raise LinkError(error) from None


_POSSIBLE: set[frozenset[str]] = set()


def refusal(shaping: Shaping) -> str | None:
    """Why the `local` testbed cannot have this link here, and the way out. None if it can.

    It finds out by making the link, once for each combination of impairments that works.
    """
    impairments = frozenset(shaping.configuration)
    if impairments and impairments not in _POSSIBLE:
        try:
            split_link(shaping).close()
        except LinkError as error:
            return str(error)
        _POSSIBLE.add(impairments)
    return None
