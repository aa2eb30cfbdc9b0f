"""The banner in which Perftest 2.3 and later says how it was started."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import NamedTuple

from ddsq.spec import standard
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import Parameter, Value
from ddsq.workloads.perftest.declarations import (
    BATCH_BYTES,
    BATCHING,
    PING_PONG,
    REPORTED,
    SECURITY,
    TRANSPORT,
)

#: Above this, Perftest or ddsq may switch to asynchronous publishing unasked.
LARGE_DATA_BYTES = 63_000
_DEFAULT_QOS_FILES = ("perftest_qos_profiles.xml", "Disabled")


def _switch(name: str) -> Parameter:
    return Parameter.model_validate({"name": name, "type": "boolean", "default": 0})


#: Settings that few people change, by their label. A dataset declares one only if some test has it on.
_SWITCHES = {
    "keyed": _switch("keyed"),
    "asynchronous publishing": _switch("asynchronous"),
    "receive using": _switch("wait_sets"),
    "dynamic data": _switch("dynamic_data"),
    "flatdata": _switch("flat_data"),
    "zero copy": _switch("zero_copy"),
    "turbo mode": _switch("turbo_mode"),
    "autothrottle": _switch("auto_throttle"),
    "crc enabled": _switch("crc"),
    "crc": _switch("crc"),
}
_COMPRESSION = Parameter(name="compression", type="category", default="none")
#: All that a banner can give.
BANNER_DECLARATIONS = Declarations(
    parameters=(
        *REPORTED.parameters,
        *{
            each.name: each for each in (*_SWITCHES.values(), _COMPRESSION) if each.name not in REPORTED.names
        }.values(),
        standard.BASE_PROFILE,
    ),
    metrics=REPORTED.metrics,
)
_PROTECTIONS = {
    "encrypt discovery": "discovery",
    "sign data": "sign",
    "encrypt topic (user) data": "encrypt_data",
    "encrypt submessage": "encrypt_submessage",
}
_FIELD = re.compile(r"^[ \t]*([A-Z][\w ()/]{1,40}):[ \t]*([^\r\n]*)", re.MULTILINE)
_ON = ("yes", "true", "enabled", "waitsets")


class Banner(NamedTuple):
    """Empty if the output has none."""

    settings: Mapping[str, Value] = {}  #: by parameter; also `duration_sec` and `latency_count`
    lengths: tuple[int, ...] = ()  #: several for a scan
    bits_per_sec: int = 0  #: a rate that is not in messages
    number: int | None = None  #: among the participants of its side
    version: str | None = None

    def settings_at(self, length: int) -> dict[str, Value]:
        """What it says of the test with this data length."""
        settings = dict(self.settings)
        if self.bits_per_sec:
            settings[standard.RATE_HZ.name] = max(1, round(self.bits_per_sec / 8 / length))
        if length > LARGE_DATA_BYTES:
            settings.pop("asynchronous", None)
        return settings


def parse_banner(text: str) -> Banner:
    """Of the text before a run's rows."""
    text = re.sub(r"[ \t]+", " ", text.replace("\r", "\n").replace('"', ""))  # as a spreadsheet may save it
    text = text[: text.rfind("\n") + 1]  # a line that was cut off may say something else
    fields: dict[str, str] = {}
    for label, value in _FIELD.findall(text):
        fields.setdefault(label.lower(), value.strip(" \t,;"))
    version = re.search(r"RTI Perftest:? (\d[\w.]*|Master|Develop)", text, re.IGNORECASE)
    sizes = fields.get("data size", "").partition("(")[0]
    rate = fields.get("publication rate", "")
    return Banner(
        {name: value for name, value in _settings(text, fields).items() if value is not None},
        tuple(int(size) for size in re.findall(r"\d{1,10}", sizes) if int(size)),
        _whole(r"(\d+) bps", rate) or 0,
        _whole(r"(\d+)", fields.get("publisher id") or fields.get("subscriber id", "")),
        version[1] if version else None,
    )


def _settings(text: str, fields: Mapping[str, str]) -> dict[str, Value]:
    def starts(label: str, *words: str) -> int | None:
        return int(fields[label].lower().startswith(words)) if fields.get(label) else None

    unlimited = starts("publication rate", "unlimited")
    batch_bytes = _whole(r"^(\d+) Bytes", fields.get("batching", ""))
    qos_file = PureWindowsPath(fields.get("xml file", "")).name
    return {
        standard.PUB_COUNT.name: _whole(r"Waiting to discover (\d+) publisher", text) or None,
        standard.SUB_COUNT.name: _whole(r"Waiting to discover (\d+) subscriber", text) or None,
        standard.RELIABILITY.name: starts("reliability", "reliable"),
        standard.MULTICAST.name: starts("use multicast", "true"),
        standard.RATE_HZ.name: 0
        if unlimited
        else _whole(r"(\d+) Samples/s", fields.get("publication rate", "")),
        standard.DURATION_SEC.name: _whole(r"(\d+) second", fields.get("execution time", "")),
        standard.LATENCY_COUNT.name: _whole(r"every (\d+)", fields.get("latency count", "")),
        standard.BASE_PROFILE.name: qos_file if qos_file and qos_file not in _DEFAULT_QOS_FILES else None,
        PING_PONG.name: starts("mode", "latency"),
        BATCHING.name: int(bool(batch_bytes)) if "batching" in fields else None,
        BATCH_BYTES.name: batch_bytes or None,
        TRANSPORT.name: _transport(fields.get("kind", "")),
        SECURITY.name: _security(fields, is_whole="Waiting to discover" in text),
        _COMPRESSION.name: fields.get("compression algorithm", "").lower() or None,
        **{switch.name: starts(label, *_ON) for label, switch in _SWITCHES.items() if label in fields},
    }


def _whole(pattern: str, text: str) -> int | None:
    match = re.search(pattern, text)
    return int(match[1]) if match and len(match[1]) < 19 else None


def _transport(kind: str) -> str | None:
    """Such as `UDPv4 & SHMEM (taken from QoS XML file)`, or in 2.3 `Default (UDPv4) / Custom`."""
    names = re.findall(r"\b(?:UDPv[46]\w*|SHMEM|TCP|D?TLS|WAN)", kind) or re.findall(r"^\w+", kind)
    words = [str(TRANSPORT.spellings.get(name.lower(), name.lower())) for name in names]
    return "_and_".join(words) or None


def _security(fields: Mapping[str, str], is_whole: bool) -> str | None:
    """A governance file overrides the flags, and its name says what it protects."""
    if "secure configuration" not in fields:
        return "none" if is_whole and "kind" in fields else None
    if not is_whole and "governance file" not in fields:
        return None
    governance = PureWindowsPath(fields.get("governance file", "Not Specified")).stem
    if governance == "Not Specified":
        words = [word for label, word in _PROTECTIONS.items() if fields.get(label) == "True"]
    else:
        words = [governance.removeprefix("signed_").removeprefix("PerftestGovernance").strip("_")]
    if not fields.get("psk", "Not").startswith("Not"):
        words.append("pre_shared_key")
    return "+".join(filter(None, words)) or "authentication"
