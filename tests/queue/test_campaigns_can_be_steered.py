import json
import signal
from concurrent.futures import ThreadPoolExecutor

import ddsq
from ddsq.api.campaigns import measure_now
from ddsq.store.run import unpack_run
from ddsq.store.run_results import read_run
from tests.support.cluster import campaign_of
from tests.support.standin import Standin
from tests.support.waiting import until, working_in

NO_REBOOT = {"reboot": False}


def test_failing_tests_are_retried_then_recorded_and_can_be_run_again(lab, cluster, cli):
    lab.standin.go_wrong({101: "crash", 102: "truncate", 103: "no_marker"})
    cluster.start_testbed(lab.testbed_file(endpoint=NO_REBOOT))
    cluster.start_cpu()
    cluster.submit(campaign_of([100, 101, 102, 103], duration_sec=8, retries=1))
    status = cluster.await_stored()
    assert (status.done, status.failed) == (2, 2)
    assert sorted(lab.standin.lengths_started()) == [100, 101, 101, 102, 102, 103]

    rows = ddsq.load("c").set_index("datalen_bytes")
    assert rows.loc[103, "avg_samples_per_sec_min"] == 400_000  # none of the idle seconds after the end
    assert json.loads(rows.loc[100, "environment"])["pi1"]["kernel"]
    said = cli("logs", "c").stdout
    assert "attempt 2" in said
    assert "pub_0 exited with status 255: Segmentation fault in the writer" in said
    assert "of 8 seconds" in said
    assert "Total Samples" in cli("logs", "c", "8s_100B_1P_1S_rel_uc_0dur_100lc").stdout
    assert unpack_run(read_run(cluster.store, "c", rows.loc[100, "result_id"]))[0].workload == "perftest"

    cluster.submit(campaign_of([100, 101, 102, 103], duration_sec=8, retries=1))
    assert cluster.status().remaining == 0
    assert "has not failed" in cli("retry", "c", rows.loc[100, "result_id"], fails=True).stderr
    lab.standin.go_wrong({})
    assert len(json.loads(cli("retry", "c", "--json").stdout)["retried"]) == 2
    assert cluster.await_stored().done == 4
    assert all(each.retried for each in ddsq.logs("c"))


def test_an_expired_licence_uses_up_no_attempts(lab, cluster):
    lab.standin.go_wrong({100: "licence"})
    cluster.start_testbed(lab.testbed_file(endpoint=NO_REBOOT))
    cluster.submit(campaign_of([100], retries=0))
    status = until(lambda: cluster.status().state == "waiting" and cluster.status())
    assert "renew the licence" in status.troubles[0]
    lab.standin.go_wrong({})
    until(lambda: cluster.status().done == 1)


def test_pause_and_cancel_survive_restarts_and_priority_goes_first(lab, cluster):
    cluster.submit(campaign_of([100], "paused", priority=9))
    cluster.submit(campaign_of([101], "long", duration_sec=400))
    cluster.submit(campaign_of([102], "short", priority=1))
    ddsq.pause("paused")
    cluster.start_testbed(lab.testbed_file())
    cluster.await_phase("measuring", "long")
    assert lab.standin.lengths_started() == [102, 101]

    ddsq.cancel("long")
    until(lambda: ddsq.status("long").is_over)
    assert not working_in(lab.folder)
    for name in ("pi", "redis"):
        cluster.kill(name)
        cluster.start(name)
    cluster.await_redis()
    cluster.submit(campaign_of([100], "paused", priority=9))
    cluster.submit(campaign_of([103], "later"))
    until(lambda: cluster.status("later").done)
    assert [ddsq.status(name).state for name in ("paused", "long")] == ["paused", "cancelled"]
    ddsq.resume("paused")
    until(lambda: cluster.status("paused").done)
    assert lab.standin.lengths_started() == [102, 101, 103, 100]

    ddsq.resume("long")
    cluster.await_phase("measuring", "long")
    cluster.processes["pi"].send_signal(signal.SIGTERM)
    assert cluster.processes["pi"].wait(20) == 0
    assert not working_in(lab.folder)
    assert (cluster.status("long").remaining, cluster.status("long").current) == (1, None)


def test_two_testbeds_run_side_by_side(lab, cluster, tmp_path):
    for machine, name in zip(lab.machines, ("left", "right"), strict=True):
        keys = {"role": "all", "env": Standin(tmp_path / f"standin-{name}").env}
        cluster.start_testbed(lab.testbed_file(name, keys, [machine]), name)
        cluster.submit(campaign_of([100], name, testbed=name, duration_sec=400))
    until(lambda: [each.current and each.current.phase for each in ddsq.status()] == ["measuring"] * 2)


def test_a_confirming_run_goes_ahead_of_the_campaign_and_joins_its_dataset(cluster, players):
    cluster.submit(campaign_of(range(100, 200), duration_sec=10))
    players.measure()
    measured = players.bench.orders[0].test.configuration
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(measure_now, "c", [{"datalen_bytes": 5000}, measured])
        until(lambda: cluster.status().remaining == 101)
        players.measure(), players.measure()
        players.store_all()
        ids = waiting.result(30)
    assert [each[-2:] for each in ids] == [".1", ".2"]
    assert ddsq.load("c").set_index("result_id").loc[ids, "datalen_bytes"].tolist() == [
        5000,
        measured["datalen_bytes"],
    ]
    assert cluster.status().remaining == 99


def test_extending_runs_only_new_tests(cluster, players):
    cluster.submit(campaign_of([100, 101], duration_sec=10))
    players.run_out()
    cluster.submit(campaign_of([100, 101, 102], duration_sec=10, repeats=2))
    players.run_out()
    assert len(players.bench.orders) == 6
    assert cluster.lengths_stored() == [100, 100, 101, 101, 102, 102]
