"""The rows that a recommendation rests on, and models that have seen all of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ddsq.errors import ModelError
from ddsq.jobs import Job, Runner, results_in_order
from ddsq.models.model import Model
from ddsq.models.saved import load_model
from ddsq.models.targets import checked_models, targets
from ddsq.store.datasets import dataset_state
from ddsq.store.selection import trusted_rows
from ddsq.store.store import Store


class ModelSource:
    """Unless told a `kind`, `where` or `pool`, it follows what `ddsq train` was last told."""

    def __init__(
        self,
        store: Store,
        name: str,
        metrics: Sequence[str],
        kind: str | None,
        where: Mapping[str, str] | None,
        pool: bool,
    ) -> None:
        self._store, self._name, self._metrics = store, name, metrics
        self._kind = checked_models(kind)[0] if kind else None
        # One question about another testbed or kind must not change what `ddsq predict` answers.
        self._may_save = not (kind or where or pool)
        self._saved: dict[str, Model] = {}
        for metric in metrics:
            with suppress(ModelError):
                self._saved[metric] = load_model(store, name, metric, self._kind)
        if self._saved and not (where or pool):
            record = next(iter(self._saved.values())).record
            where, pool = record["where"], record["pool"]
        self._selection = {"where": dict(where or {}), "pool": pool}
        self.rows = trusted_rows(store, name, where, pool)

    def current(self, runner: Runner) -> tuple[dict[str, Model], list[str]]:
        """A model of each metric that has enough results, trained now if need be; and notes for the user."""
        wanted = {**self._selection, "dataset_state": dataset_state(self._store, self._name)}
        models, kinds, notes = {}, {}, []
        for metric in self._metrics:
            saved = self._saved.get(metric)
            if saved and all(saved.record[key] == value for key, value in wanted.items()):
                models[metric] = saved
                continue
            try:
                count = len(targets(self.rows, metric).x)
            except ModelError as error:
                notes.append(f"only measured configurations are judged, as there is {error}")
            else:
                kinds[metric] = self._kind or (saved.kind if saved else "auto")
                notes.append(f"trained the model of {metric} on {count:,} results")
        return models | (self._trained(kinds, runner) if kinds else {}), notes

    def _trained(self, kinds: Mapping[str, str], runner: Runner) -> dict[str, Model]:
        if not self._may_save:
            from ddsq.models.fitting import fit_model  # scikit-learn loads only where the fit runs

            return {metric: fit_model(self.rows, metric, kind) for metric, kind in kinds.items()}
        shared = {"name": self._name, **self._selection}
        jobs = [Job("train", {**shared, "metric": metric, "model": kind}) for metric, kind in kinds.items()]
        results_in_order(runner, self._store, jobs)
        return {metric: load_model(self._store, self._name, metric, kind) for metric, kind in kinds.items()}
