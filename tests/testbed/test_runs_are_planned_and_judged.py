import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ddsq.errors import InputError
from ddsq.spec.endpoint import EndpointSettings
from ddsq.testbed.file import read_testbed
from ddsq.testbed.framing import Unframer, new_mark
from ddsq.testbed.placement import place
from ddsq.testbed.ssh_config import find_route
from ddsq.testbed.watch import Watch
from ddsq.workloads.base import Participant, Timing

THREE = [Participant("sub", 0), Participant("sub", 1), Participant("pub", 0)]


def watch(**timing):
    return Watch(THREE, 600, Timing(**timing), discovery_timeout_sec=120)


@given(st.integers(1, 30), st.integers(1, 30), st.lists(st.sampled_from(["pub", "sub", "all"]), max_size=5))
def test_each_participant_is_placed_evenly_and_by_role(pubs, subs, roles):
    endpoints = [
        EndpointSettings(name=f"e{n}", host="h", role=role) for n, role in enumerate(["pub", *roles, "sub"])
    ]
    counts = {"pub": pubs, "sub": subs}
    placed = place([Participant(side, n) for side in counts for n in range(counts[side])], endpoints)
    for side, count in counts.items():
        names = [name for participant, name in placed.items() if participant.side == side]
        shares = [names.count(each.name) for each in endpoints if each.role in (side, "all")]
        assert sum(shares) == count and max(shares) - min(shares) <= 1


@given(st.lists(st.sampled_from(["pub", "sub", "all"]), min_size=2, max_size=6))
def test_the_sides_of_a_link_share_no_endpoint(roles):
    assume(set(roles) not in ({"pub"}, {"sub"}))
    endpoints = [EndpointSettings(name=f"e{n}", host="h", role=role) for n, role in enumerate(roles)]
    placed = place([Participant(side, n) for side in ("pub", "sub") for n in range(6)], endpoints, apart=True)
    sides = {(name, participant.side) for participant, name in placed.items()}
    assert len(sides) == len(endpoints) == len(dict(sides))


def test_a_hung_test_is_looked_at_seldom_and_is_over_soon_after_its_time():
    hung, looks = watch(), [0]
    while not hung.is_over(looks[-1], {}, started=looks[-1] > 8):
        looks.append(looks[-1] + hung.next_look_sec(looks[-1]))
    assert "pub_0 hung" in hung.timeout and 623 < looks[-1] < 625
    assert sum(20 < look < 590 for look in looks) <= 570 / 5 + 1


def test_subscribers_that_miss_the_end_are_stopped_without_blame():
    missed = watch()
    assert not missed.is_over(100, {"pub_0": 0, "sub_0": 0}, started=True)
    assert missed.is_over(106, {"pub_0": 0, "sub_0": 0}, started=True)
    assert missed.crash is missed.timeout is None
    timed = watch(subscribers_keep_time=True)
    assert not any(timed.is_over(now, {"pub_0": 0}, started=True) for now in (0, 600))


@given(st.integers(1, 255))
def test_every_exit_status_but_0_fails_the_test(status):
    crashed = watch()
    assert crashed.is_over(3, {"sub_1": status}, started=True) and crashed.crash.startswith("sub_1 ")


@given(st.binary(), st.binary(), st.binary(), st.integers(1, 50))
def test_only_a_scripts_own_output_passes_however_it_is_cut_up(before, own, after, size):
    mark, passed = new_mark(), []
    stream, sink = mark.encode().join([before, own, after]), Unframer(mark, passed.append)
    for start in range(0, len(stream), size):
        sink(stream[start : start + size])
    sink.finish()
    assert b"".join(passed) == own


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[endpoints]]\nname = "a"\nhost = "h"', r"t\.toml: name: this key is missing"),
        ('name = "LOCAL"', "is the built-in testbed"),
        ('name = "t"\n[[endpoints]]\nname = "a"\nuser = "pi"', "this needs a `host`"),
        ('name = "t"\n[[endpoints]]\nname = "a"\n[[endpoints]]\nname = "b"\nhost = "h"', "`host` is missing"),
    ],
)
def test_a_mistake_in_a_testbed_file_is_named(tmp_path, text, said):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(InputError, match=said):
        read_testbed(tmp_path / "t.toml")


def test_the_systems_ssh_config_counts_beside_the_users(tmp_path, monkeypatch):
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").write_text("Host pi\n User me\n")
    (tmp_path / "system").write_text("Host pi\n Port 2200\n User other\n")
    (tmp_path / "t.toml").write_text('name = "t"\n[[endpoints]]\nname = "a"\nhost = "pi"')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("ddsq.testbed.ssh_config.SYSTEM_CONFIG", str(tmp_path / "system"))
    testbed = read_testbed(tmp_path / "t.toml")
    route = find_route(testbed.endpoints[0], testbed)
    assert (route.user, route.port) == ("me", 2200)
