"""These need no netem. `python -m benchmarks.links` measures such links by traffic, on a kernel that has it."""

from pathlib import Path

import pytest

from ddsq.spec.link import Shaping
from ddsq.testbed.links.commands import Interface, make
from ddsq.testbed.links.kernel import mismatch, parse_state

EVERYTHING = Shaping.parse("rate=20mbit delay=20ms jitter=5ms loss=1% duplication=2% corruption=3%")
#: What a kernel with netem showed for that link.
RECORDED = parse_state(Path(__file__).with_name("netem_on_linux_6.1.jsonl").read_bytes())


def queues(label, device, mtu=1500):
    commands = make(Shaping.parse(label), Interface("eth0", mtu, {}), 22)
    return [each for each in commands if f"add dev {device} " in each and "ingress" not in each]


@pytest.mark.parametrize("beside", ["delay=1ms", "delay=9ms jitter=1ms", "loss=1%", "duplication=1%"])
def test_nothing_beside_a_rate_changes_the_queue_that_holds_the_sender_back(beside):
    assert queues(f"rate=2mbit {beside}", "eth0") == queues("rate=2mbit", "eth0")


def test_jitter_is_given_a_rate_since_netem_then_keeps_the_order():
    [delay_line] = queues("delay=20ms jitter=5ms", "ddsq0")
    assert " rate " in delay_line


def test_a_jumbo_frame_fits_in_the_bucket_of_a_slow_link():
    [words] = [each.split() for each in queues("rate=1mbit", "eth0", mtu=9000) if " tbf " in each]
    assert int(words[words.index("burst") + 1]) >= 9014


@pytest.mark.parametrize("key", ["rate", "delay", "jitter", "loss", "duplication", "corruption"])
def test_each_impairment_is_read_back(key):
    assert mismatch(EVERYTHING, RECORDED) is None
    value = getattr(EVERYTHING, key)
    other = EVERYTHING.model_copy(update={key: value * 1.05})
    assert mismatch(other, RECORDED) == f"{key} is {value:g}, not {value * 1.05:g}"
