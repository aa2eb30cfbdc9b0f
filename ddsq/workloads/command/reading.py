"""The results in the JSON lines that a user's own program printed."""

from ddsq.workloads.base import Reader


class JsonLinesReader(Reader):
    def read(self, test, declarations, files):
        raise NotImplementedError
