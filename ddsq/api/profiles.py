"""The files that give an application the settings of a configuration."""

from pathlib import Path
from typing import NamedTuple

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.declaring import for_tests
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.spec.declarations import Configuration, topics_of
from ddsq.spec.standard import BASE_PROFILE, WORKLOAD
from ddsq.store.versions import WORKLOAD_VERSION
from ddsq.workloads.registry import built_in_workloads


class Profile(NamedTuple):
    files: dict[str, str]  #: the text of each, by its name
    vendor: str

    def write(self, folder: str | Path) -> list[Path]:
        paths = [Path(folder, name) for name in self.files]
        for path, text in zip(paths, self.files.values(), strict=True):
            write_whole(path, text.encode())
        return paths

    def how_to_apply(self, folder: str | Path) -> str:
        """The line that makes an application use the files in `folder`."""
        return built_in_workloads()[self.vendor].how_to_apply(str(Path(folder).absolute()))


def profile_of(configuration: Configuration, campaign: Campaign | None) -> Profile:
    """For the vendor that the configuration's `workload` and `workload_version` name. Raises InputError."""
    name = str(configuration.get(WORKLOAD.name))
    declared = campaign.declared.get(name) if campaign else None
    vendor = built_in_workloads().get(declared.vendor if declared else name)
    if not vendor:
        raise InputError(
            f"there is no profile for the workload {name}; if these are results of "
            f"{' or '.join(built_in_workloads())}, import them again with --workload"
        )
    base = campaign.base_profiles.get(name) if campaign else None
    label = configuration.get(BASE_PROFILE.name)
    if label and (not base or base.label != label):
        raise InputError(
            f"this was measured over {label}, which the campaign no longer has; submit it with that file"
        )
    own = for_tests(vendor.name, vendor.declarations, topics_of(configuration))
    given = {key: value for key, value in configuration.items() if value is not None and key in own.names}
    complete = own.complete({**given, WORKLOAD.name: vendor.name})
    complete[WORKLOAD_VERSION.name] = configuration.get(WORKLOAD_VERSION.name)
    write = vendor.settings_profile if declared else vendor.profile  # a user's own program sets its own QoS
    return Profile(write(complete, base.text if base and label else ""), vendor.name)
