"""Installs the Perftest stand-in, tells it how to go wrong, and reads what it did."""

import json
import sys
from pathlib import Path


class Standin:
    def __init__(self, folder, second=0.25, version="4.3.0"):
        self.folder = folder
        folder.mkdir(parents=True)
        self.program = folder / "perftest_cpp"
        source = Path(__file__).with_name("perftest_standin.py").read_text()
        self.program.write_text(f"#!{Path(sys.executable).resolve()} -IS\n{source}")
        self.program.chmod(0o755)
        self.env = {"STANDIN_DIR": str(folder), "STANDIN_SECOND": str(second), "STANDIN_VERSION": version}

    def go_wrong(self, faults):
        """`faults` maps a data length to crash, hang, truncate, no_marker, no_discovery or licence, or to
        what spoils only the end: slow_end, hang_at_exit or no_echo.
        """
        (self.folder / "faults.new").write_text(json.dumps(faults))
        (self.folder / "faults.new").replace(self.folder / "faults.json")

    def events(self, event, name=None):
        journal = self.folder / "journal"
        entries = map(json.loads, journal.read_text().splitlines() if journal.exists() else [])
        return [entry for entry in entries if entry["event"] == event and name in (None, entry["name"])]

    def lengths_started(self):
        return [entry["length"] for entry in self.events("start", "pub_0")]
