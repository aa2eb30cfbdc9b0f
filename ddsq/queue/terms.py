"""What a testbed worker is told of a campaign."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from ddsq.spec.link import Shaping

if TYPE_CHECKING:
    from ddsq.campaign.file import Campaign


class Terms(BaseModel):
    """Validated again on arrival, so that nothing but typed values comes out of Redis."""

    workload: Literal["cyclone", "perftest"]
    shaping: Shaping
    retries: int

    @classmethod
    def of(cls, campaign: "Campaign") -> "Terms":
        return cls(workload=campaign.workload, shaping=campaign.shaping, retries=campaign.retries)
