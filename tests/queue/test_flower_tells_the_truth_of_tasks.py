import base64
import json
import time
import urllib.request

import pytest

from ddsq.errors import QueueError
from ddsq.queue.flower_socket import open_listener
from ddsq.queue.stack import free_port
from tests.support.cluster import campaign_of
from tests.support.waiting import until

LOGIN = "ddsq:made-for-this-test"


def test_a_failed_test_is_a_failed_task_and_a_task_starts_when_its_test_does(lab, cluster):
    port = free_port()
    cluster.start_ddsq("flower", "flower", "--port", port, DDSQ_FLOWER_LOGIN=LOGIN)
    cluster.start_testbed(lab.testbed_file(endpoint={"reboot": False}))
    until(lambda: "Flower:" in cluster.log("flower"))
    login = {"Authorization": f"Basic {base64.b64encode(LOGIN.encode()).decode()}"}

    def ask(path):
        return json.load(
            urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=login))
        )

    def tests():
        tasks = ask("/api/tasks").values()
        return {task["state"]: task for task in tasks if "SEC_" in (task["result"] or "")}

    until(lambda: ask("/api/workers?status=1"), poll=0.2)
    lab.standin.go_wrong({101: "crash"})
    cluster.submit(campaign_of([100, 101], duration_sec=8, retries=0))
    until(lambda: tests().keys() == {"SUCCESS", "FAILURE"}, poll=0.2)
    passed, failed = tests()["SUCCESS"], tests()["FAILURE"]
    assert "given up: pub_0 exited" in failed["result"]
    assert passed["succeeded"] - passed["started"] > passed["runtime"] / 2
    assert passed["started"] == pytest.approx(time.time(), abs=300)


def test_flower_is_published_only_with_a_login_and_a_certificate(monkeypatch):
    with pytest.raises(QueueError, match="DDSQ_FLOWER_LOGIN"):
        open_listener("0.0.0.0", None, None, any_port=False)
    monkeypatch.setenv("DDSQ_FLOWER_LOGIN", LOGIN)
    with pytest.raises(QueueError, match="DDSQ_TLS_CERTIFICATE"):
        open_listener("0.0.0.0", None, None, any_port=False)
