"""Runs a user's own program: values go in through the environment, and JSON lines come out."""

import hashlib
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations, hint
from ddsq.spec.endpoint import EndpointSettings
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Value
from ddsq.spec.settings import read_text
from ddsq.spec.standard import LATENCY_SAMPLES
from ddsq.workloads.base import Ending, Network, Order, Participant, Site, Timing, Workload, shell_writing
from ddsq.workloads.command.definition import WorkloadDefinition
from ddsq.workloads.command.lines import Survey, survey
from ddsq.workloads.command.reading import JsonLinesReader
from ddsq.workloads.excerpts import both_ends

STRAGGLER_SEC = 5
# Versions are put in order by their numbers, and those of a digest would make an older edit the newest.
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


class CommandWorkload(JsonLinesReader, Workload):
    def __init__(
        self, definition: WorkloadDefinition, folder: Path, built_in: Mapping[str, Workload]
    ) -> None:
        """`folder` holds the testbed file. Raises InputError."""
        self.name, self.definition = definition.name, definition
        self._commands = {"pub": definition.publisher.strip(), "sub": definition.subscriber.strip()}
        paths = [folder / Path(name).expanduser() for name in definition.files]
        self._files = _read_files(paths)
        executables = [f"./{path.name}" for path in paths if os.access(path, os.X_OK)]
        self._make_executable = shlex.join(["chmod", "+x", *executables]) if executables else "true"
        self._vendor = _find_vendor(definition.vendor, built_in)
        parameters = {each.name: each for each in definition.parameters}
        declared = list(definition.parameters)
        if self._vendor:
            self.profile_file = self._vendor.profile_file
            settings = [name for name in self._vendor.profile_settings if name not in parameters]
            declared += map(self._vendor.declarations.parameter, settings)
        try:
            self.declarations = Declarations(
                parameters=tuple(declared), metrics=_with_counts(definition.metrics), vendor=definition.vendor
            )
        except ValueError as error:  # pydantic's wrapper around the InputError
            raise InputError(str(error).partition("Value error, ")[2].partition(" [type")[0]) from None

    def inspection(self, settings: EndpointSettings) -> str:
        """The version also covers the commands and files, since results from before an edit may differ."""
        digest = hashlib.sha256(repr((self._commands, sorted(self._files.items()))).encode()).hexdigest()[:8]
        edit = digest.translate(_DIGITS_AS_LETTERS) + "${vendor_version:+, $vendor_version}"
        lines = ["vendor_version=", self._vendor.vendor_inspection() if self._vendor else ""]
        if not self.definition.version:
            return "\n".join([*lines, f'echo "version={edit}"'])
        lines += [
            'folder=$(mktemp -d "$cache/version.XXXXXX") && cd "$folder" || exit',
            """trap 'rm -rf "$folder"' EXIT""",
            f"{shell_writing(self._files)} && {self._make_executable} || exit",
            f"said=$(sh -c {shlex.quote(self.definition.version)}) || exit",
            f"""printf 'version=%.100s (%s)\\n' "$(printf %s "$said" | head -n 1)" "{edit}" """,
        ]
        return "\n".join(lines)

    def remedy(self, settings: EndpointSettings) -> str:
        return "install the program there, or correct the workload's `version` command in the testbed file"

    def participants(self, order: Order) -> list[Participant]:
        return [each for each in super().participants(order) if self._commands[each.side]]

    def files(self, order: Order, participant: Participant, site: Site, network: Network) -> dict[str, str]:
        if not self._vendor:
            return self._files
        return {**self._files, self.profile_name_at(site): self._vendor.profile_at(order, site, network)}

    def command(self, order: Order, participant: Participant, site: Site, network: Network) -> str:
        def addresses(side: str) -> str:
            return " ".join(address for each, address in network.address_of.items() if each.side == side)

        values = {
            **{name: order.test.configuration[name] for name in self.declarations.names},
            "side": participant.side,
            "number": participant.number,
            "duration_sec": order.test.duration_sec,
            "domain": network.domain,
            "address": site.address,
            "interface": site.interface,
            "peers": " ".join(network.addresses),
            "publishers": addresses("pub"),
            "subscribers": addresses("sub"),
        }
        lines = [
            f"export DDSQ_{name.upper()}={shlex.quote(_as_text(value))}"
            for name, value in values.items()
            if value is not None
        ]
        lines.append(f"export ROS_DOMAIN_ID={network.domain} PYTHONUNBUFFERED=1")
        if self._vendor:
            path = f'"$PWD"/{shlex.quote(self.profile_name_at(site))}'
            lines += [f"export {variable}={path}" for variable in self._vendor.profile_variable.split()]
        return "\n".join([*lines, self._make_executable, self._commands[participant.side]])

    def timing(self, order: Order) -> Timing:
        if self.definition.endless:
            return Timing(end_sec=0, straggler_sec=0, subscribers_keep_time=True)
        return Timing(
            end_sec=self.definition.grace_sec, straggler_sec=STRAGGLER_SEC, subscribers_keep_time=True
        )

    def judge(self, order: Order, ending: Ending) -> str | None:
        if ending.crash:
            return ending.crash
        if complaint := self._profile_complaint(order, ending):
            return complaint
        if ending.timeout and not self.definition.endless:
            return f"{ending.timeout}; raise grace_sec, or set endless = true if it runs until it is stopped"
        found = self._survey(order, ending, thorough=False)
        if found.measured:
            return None
        example = f'{{"{self.declarations.metrics[0].name}": 1.5}}'
        return (
            f"{self.name} printed no result: {found.first_problem or f'no line such as {example} on stdout'}"
        )

    def trial_failure(self, order: Order, ending: Ending) -> str | None:
        found = self._survey(order, ending, thorough=True)
        missing = [each.name for each in self.definition.metrics if each.name not in found.measured]
        if missing:
            return "; ".join(filter(None, [f"it printed no {', '.join(missing)}", found.first_problem]))
        return None

    def _profile_complaint(self, order: Order, ending: Ending) -> str | None:
        if not self._vendor:
            return None
        for participant in self.participants(order):
            for suffix in (self.stdout_suffix, ".log"):
                output = both_ends(ending.folder / f"{participant.name}{suffix}")
                if complaint := self._vendor.profile_complaint(output):
                    return complaint
        return None

    def _survey(self, order: Order, ending: Ending, thorough: bool) -> Survey:
        paths = [ending.folder / f"{each.name}{self.stdout_suffix}" for each in self.participants(order)]
        return survey(paths, self.declarations, thorough)


def _as_text(value: Value) -> str:
    """A whole number has no decimal point, so that a shell can count with it."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _read_files(paths: list[Path]) -> dict[str, str]:
    files = {}
    for path in paths:
        if path.name in files:
            raise InputError(f"two of its files are named {path.name}, and they are copied into one folder")
        files[path.name] = read_text(path)
    return files


def _find_vendor(name: str, built_in: Mapping[str, Workload]) -> Workload | None:
    vendors = [each.name for each in built_in.values() if each.profile_settings]
    if name and name not in vendors:
        raise InputError(f"{name!r} is not a vendor{hint(name, vendors)}")
    return built_in.get(name)


def _with_counts(metrics: list[Metric]) -> tuple[Metric, ...]:
    """Each distribution gains a count of its samples, since a handful proves nothing."""
    names = {metric.name for metric in metrics}
    declared, counts = [], []
    for metric in metrics:
        if metric.distribution:
            count = metric.samples or f"{metric.name}_samples"
            metric = metric.but(samples=count, delivery=metric.delivery if metric.delivery in names else None)
            if count not in names:
                counts.append(LATENCY_SAMPLES.but(name=count, label=f"{metric.title} samples"))
                names.add(count)
        declared.append(metric)
    return (*declared, *counts)
