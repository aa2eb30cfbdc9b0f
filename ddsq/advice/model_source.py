"""The results that an answer rests on, and models that have seen all of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ddsq.errors import ModelError
from ddsq.jobs import Job, Runner, results_in_order
from ddsq.models.model import Model
from ddsq.models.saved import load_model, trained_metrics
from ddsq.models.targets import checked_models, targets
from ddsq.spec.units import counted
from ddsq.store.datasets import dataset_state
from ddsq.store.selection import select
from ddsq.store.store import Store


class ModelSource:
    """Unless told a `kind`, `where` or `pool`, it follows what `ddsq train` was last told."""

    def __init__(
        self, store: Store, name: str, kind: str | None, where: Mapping[str, str] | None, pool: bool
    ) -> None:
        self.store, self.name = store, name
        self._kind = checked_models(kind)[0] if kind else None
        # One question about another testbed or kind must not change what `ddsq predict` answers.
        self._may_save = not (kind or where or pool)
        self._loaded: dict[str, Model | None] = {}
        if not (where or pool):
            trained = map(self._saved, trained_metrics(store, name, self._kind))
            if saved := next(filter(None, trained), None):
                where, pool = saved.record["where"], saved.record["pool"]
        self._where, self._pool = dict(where or {}), pool
        self._state = dataset_state(store, name)
        self.selection = select(store, name, self._where, pool)

    def _saved(self, metric: str) -> Model | None:
        if metric not in self._loaded:
            self._loaded[metric] = None
            with suppress(ModelError):
                self._loaded[metric] = load_model(self.store, self.name, metric, self._kind)
        return self._loaded[metric]

    def current(
        self, runner: Runner, needed: Sequence[str], welcome: Sequence[str]
    ) -> tuple[dict[str, Model], list[str]]:
        """A model of each metric that has enough results, trained now if need be; and notes for the user.

        The answer does not hang on the `welcome` metrics, so there is no note on those.
        """
        wanted = {"where": self._where, "pool": self._pool, "dataset_state": self._state}
        declarations, rows = self.selection
        models, kinds, notes = {}, {}, []
        for metric in dict.fromkeys([*needed, *welcome]):
            saved = self._saved(metric)
            if saved and all(saved.record[key] == value for key, value in wanted.items()):
                models[metric] = saved
                continue
            try:
                count = len(targets(rows, declarations, metric).y)
            except ModelError as error:
                note = f"only measured configurations are judged, as there is {error}"
            else:
                kinds[metric] = self._kind or (saved.kind if saved else "auto")
                note = f"trained the model of {metric} on {counted(count, 'result')}"
            if metric in needed:
                notes.append(note)
        if kinds:
            models |= self._trained(kinds, runner)
        return models, notes

    def _trained(self, kinds: Mapping[str, str], runner: Runner) -> dict[str, Model]:
        if not self._may_save:
            from ddsq.models.fitting import fit_model  # scikit-learn loads only where the fit runs

            declarations, rows = self.selection
            return {metric: fit_model(rows, declarations, metric, kind) for metric, kind in kinds.items()}
        shared = {"name": self.name, "where": self._where, "pool": self._pool}
        jobs = [Job("train", {**shared, "metric": metric, "model": kind}) for metric, kind in kinds.items()]
        results_in_order(runner, self.store, jobs)
        return {metric: load_model(self.store, self.name, metric, kind) for metric, kind in kinds.items()}
