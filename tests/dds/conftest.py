import pytest

from ddsq.spec.link import Shaping
from ddsq.testbed.links import refusal
from tests.dds.measuring import VENDORS
from tests.support.needs import require


@pytest.fixture(autouse=True)
def lasting_cache(store, tmp_path_factory, monkeypatch):
    """The participant is installed once for each test process, not for each test."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "dds-cache"))


@pytest.fixture(params=VENDORS)
def vendor(request):
    return request.param


@pytest.fixture
def links():
    reason = refusal(Shaping.parse("rate=100mbit loss=1%"))
    require(not reason, reason)
