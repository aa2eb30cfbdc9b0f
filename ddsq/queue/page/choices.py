"""What the reader has chosen to see of a campaign. Importing this needs no pandas."""

from typing import NamedTuple


class ViewRequest(NamedTuple):
    x: str = ""  #: the parameter along the chart
    y: str = ""  #: the result column that is charted
    find: str = ""
    outcome: str = ""
    page: int = 1
    size: int = 5  #: tests on a page
