import os
import re
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from ddsq.queue.stack import free_port
from tests.support.browser import browser_page
from tests.support.cluster import campaign_of
from tests.support.waiting import until

LOGIN = {"username": "ddsq", "password": "made-for-this-test"}
MARKUP = "<img src=x onerror=document.write('broken')>"


def test_flower_shows_the_running_test_and_the_campaigns_behind_one_login(lab, cluster):
    port = free_port()
    cluster.start_ddsq("flower", "flower", "--port", port, DDSQ_FLOWER_LOGIN=":".join(LOGIN.values()))
    cluster.start_testbed(lab.testbed_file())
    cluster.submit(campaign_of(range(100, 300), "sweep", duration_sec=600))
    cluster.submit(campaign_of([100, 200], "next"))
    test = cluster.await_phase("measuring", "sweep").test
    cluster.ledger.redis.hset("ddsq:2:campaign:next", "note", MARKUP)
    until(lambda: "Flower:" in cluster.log("flower"))
    site = f"http://127.0.0.1:{port}"
    for path in ("/campaigns", "/tasks", "/metrics", "/api/workers"):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(site + path)

    with browser_page(http_credentials=LOGIN) as page:
        line = f"sweep, 1 of 200: {test}, measuring"
        until(
            lambda: page.goto(f"{site}/tasks", wait_until="networkidle") and line in page.inner_text("body")
        )
        assert "ddsq.run_test" in page.text_content("body")
        page.click("text=Campaigns")
        sweep, queued = (page.locator(f"[data-campaign={name}]") for name in ("sweep", "next"))
        expect(sweep).to_contain_text("0 done, 0 failed, 200 remaining, about 1 d")
        expect(sweep).to_contain_text(f"1 of 200: {test}, measuring")
        expect(sweep).to_contain_text("pi2 ok")
        expect(queued).to_contain_text("the testbed is busy with sweep")
        expect(queued).to_contain_text(re.compile(r"2 remaining, about 1 d.*; it waits about 1 d"))
        expect(queued).to_contain_text(MARKUP)

        lab.standin.go_wrong({100: "crash"})
        cluster.ledger.campaigns.set_state("sweep", "cancelled")
        expect(queued).to_contain_text("given up", timeout=60_000)  # with no reload
        expect(sweep.locator("[data-state]")).to_have_text("cancelled")
        worker = f"testbed.lab-{cluster.processes['pi'].pid}@{os.uname().nodename}"
        for path in ("/broker", "/workers", f"/worker/{worker}", "/api/workers?refresh=1"):
            page.goto(site + path)
            assert cluster.password not in page.content()
