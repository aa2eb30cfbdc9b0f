"""A link between two of the lab's SSH hosts."""

import shlex
from contextlib import closing, contextmanager

from ddsq.spec.link import Shaping
from ddsq.testbed.bench import Bench
from ddsq.testbed.file import read_testbed
from ddsq.testbed.links import open_link
from tests.links.traffic import Side
from tests.support.needs import ROOT

#: At boot, this gives the user `games` a login and the sudo rule for endpoints.
AS_ORDINARY_USER = f"""
    sed 's/^pi /games /' {ROOT}/workers/endpoint/sudoers >/run/sudoers; chmod 440 /run/sudoers
    mount --bind /run/sudoers /etc/sudoers
    sed '/^games:/s#:[^:]*:[^:]*$#:/run/home:/bin/sh#' /etc/passwd >/run/passwd
    mount --bind /run/passwd /etc/passwd
    {{ cat /etc/hosts; echo "127.0.0.1 $(uname -n)"; }} >/run/hosts; mount --bind /run/hosts /etc/hosts
    install -d -o games /run/home; install -m 644 "$LAB/key.pub" /run/keys; KEYS=/run/keys
"""


@contextmanager
def taken_endpoints(lab, endpoint=None, **settings):
    with closing(Bench(read_testbed(lab.testbed_file(endpoint=endpoint, **settings)))) as bench:
        for each in bench.endpoints:
            each.token = "links"
            each.take(lambda: None)
        yield bench.endpoints


@contextmanager
def ssh_sides(lab, endpoints, label, lifetime_sec=3600):
    """The link is made and removed over SSH, as a run does it."""
    with open_link(endpoints[0].testbed, Shaping.parse(label)) as link:
        try:
            for endpoint in endpoints:
                link.apply(endpoint, lifetime_sec)
            yield [
                Side(host.address, lambda text, host=host: shlex.join([*host.enter, "sh", "-c", text]))
                for host in lab.machines
            ]
        finally:
            for endpoint in endpoints:
                endpoint.clear()
