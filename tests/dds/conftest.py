import pytest

from ddsq.spec.link import Shaping
from ddsq.testbed.links import refusal
from tests.dds.measuring import VENDORS
from tests.support.needs import require


@pytest.fixture(params=VENDORS)
def vendor(request):
    return request.param


@pytest.fixture
def links():
    reason = refusal(Shaping.parse("rate=100mbit loss=1%"))
    require(not reason, reason)
