"""The files that make up a dataset. The store may hold a user's own files too, so each is known by its name."""

import re
import time
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ddsq.spec.names import checked_name
from ddsq.store import parts
from ddsq.store.checks import DamagedFileError, checksum, unsealed
from ddsq.store.run import run_from_record, unpack_run
from ddsq.store.store import Store, decode_record
from ddsq.store.upgrades import released_model_request


class Kind(Enum):
    INDEX = auto()
    PART = auto()
    RUN = auto()
    BUNDLE = auto()
    RECORD = auto()
    FAILED_RUN = auto()  #: of a failure, or of an attempt that was repeated
    FAILED_RUN_RECORD = auto()
    EXCLUSION = auto()
    MODEL = auto()
    MODEL_CHOICE = auto()
    SET_ASIDE = auto()


MODEL_KINDS = ("auto", "forest", "linear")
_TEST_ID = r"[\w-]+\.\d+"
_BUNDLE = r"\d+-[0-9a-f]{8}(?:-([0-9a-f]{8}))?\.tar\.zst"  # time, random, and since format 2 a checksum
_PART = r"v\d+(?:-[0-9a-f]+){4,}"
#: The folder, with `{}` for the dataset's name, and the names in it. An index is written before its part.
_LAYOUT = (
    (Kind.RUN, "datasets/{}/runs", rf"{_TEST_ID}\.zip"),
    (Kind.BUNDLE, "datasets/{}/imports", _BUNDLE),
    (Kind.INDEX, "datasets/{}/parts", rf"{_PART}\.keys"),
    (Kind.PART, "datasets/{}/parts", rf"{_PART}\.parquet"),
    (Kind.SET_ASIDE, "datasets/{}/set-aside", r"\d{19}-[\w.-]+"),
    (Kind.RECORD, "records/{}", r"(campaign|error|tuning)\.json"),
    (Kind.FAILED_RUN, "records/{}/failures", rf"{_TEST_ID}\.zip"),
    (Kind.FAILED_RUN_RECORD, "records/{}/failures", rf"{_TEST_ID}\.json"),
    (Kind.FAILED_RUN, "records/{}/attempts", rf"{_TEST_ID}-\d*-\d+\.zip"),
    (Kind.FAILED_RUN_RECORD, "records/{}/attempts", rf"{_TEST_ID}-\d*-\d+\.json"),
    (Kind.EXCLUSION, "records/{}/exclusions", r"[0-9a-f]{12}\.json"),
    *((Kind.MODEL, f"models/{{}}/{kind}", r"[a-z0-9_][a-z0-9_.]*\.npz") for kind in MODEL_KINDS),
    (Kind.MODEL_CHOICE, "models/{}/latest", r"[a-z0-9_][a-z0-9_.]*\.json"),
)


class StoredFile(NamedTuple):
    kind: Kind
    dataset: str
    template: str  #: its path, with `{}` for the dataset's name

    @property
    def path(self) -> str:
        return self.template.format(checked_name(self.dataset))

    def of(self, dataset: str) -> "StoredFile":
        """The same file in another dataset."""
        return self._replace(dataset=dataset)


def own_files(store: Store, name: str, *kinds: Kind) -> list[StoredFile]:
    """Of these kinds, or of all."""
    wanted = [each for each in _LAYOUT if not kinds or each[0] in kinds]
    listings = {
        folder: store.names(folder.format(checked_name(name))) for folder in {each[1] for each in wanted}
    }
    return [
        StoredFile(kind, name, f"{folder}/{file}")
        for kind, folder, pattern in wanted
        for file in listings[folder]
        if re.fullmatch(pattern, file, re.ASCII)
    ]


def recognised(name: str, template: str) -> StoredFile | None:
    """None unless ddsq would write a file of this dataset there."""
    its_folder, _, file = template.rpartition("/")
    for kind, folder, pattern in _LAYOUT:
        if folder == its_folder and re.fullmatch(pattern, file, re.ASCII):
            return StoredFile(kind, name, template)
    return None


def own_folders(name: str) -> Iterator[str]:
    """Each after those inside it."""
    folders = {folder for _, folder, _ in _LAYOUT} | {"datasets/{}", "models/{}"}
    for folder in sorted(folders, reverse=True):
        yield folder.format(checked_name(name))


def bundle_checksum(path: str) -> str | None:
    match = re.fullmatch(_BUNDLE, path.rpartition("/")[2])
    return match[1] if match else None


def check_content(store: Store, file: StoredFile, content: bytes, where: str) -> None:
    """Against its checksum, where its format has one. Raises DamagedFileError or LaterFormatError."""
    if file.kind in (Kind.RUN, Kind.FAILED_RUN):
        unpack_run(content, where)
    elif file.kind is Kind.FAILED_RUN_RECORD:
        run_from_record(decode_record(content, where), where)
    elif file.kind in (Kind.RECORD, Kind.EXCLUSION, Kind.MODEL_CHOICE):
        decode_record(content, where)
    elif file.kind is Kind.MODEL:
        _check_model(content, where)
    elif file.kind is Kind.BUNDLE:
        if bundle_checksum(file.path) not in (None, checksum(content)):
            raise DamagedFileError(where)
    elif file.kind in (Kind.PART, Kind.INDEX):
        part = parts.parse_part(store, file.path.rpartition(".")[0] + ".parquet")
        if not part or (part.checksum and file.kind is Kind.PART and part.checksum != checksum(content)):
            raise DamagedFileError(where)
        if part.checksum and file.kind is Kind.INDEX:
            unsealed(content, where)


def _check_model(content: bytes, where: str) -> None:
    try:
        unsealed(content, where)
    except DamagedFileError:
        if released_model_request(content) is None:
            raise


def set_aside(store: Store, name: str, path: str) -> str:
    """Move a file to a folder where nothing reads it, and name that folder."""
    folder = f"{parts.dataset_folder(name)}/set-aside"
    store.write(f"{folder}/{time.time_ns()}-{path.rpartition('/')[2]}", store.read(path))
    store.delete(path)
    return folder
