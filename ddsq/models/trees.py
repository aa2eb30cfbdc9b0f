"""A fitted scikit-learn forest as plain arrays, which outlive any version of scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

WALKS = 32_768  # pairs of a row and a tree in hand at once: they fit the processor's cache
STEPS_BEFORE_SWEEPS, STEPS_BETWEEN_SWEEPS = 8, 3
ADDED_AT_ONCE = 8


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees, end to end, after one node for each row of `values`, which are the leaves."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  #: (nodes, 2); a leaf's children are itself
    values: np.ndarray  #: (leaves, outputs)

    @classmethod
    def of(
        cls, estimators: Sequence[Any], features: np.ndarray | None = None, values: np.ndarray | None = None
    ) -> "Trees":
        """With the training `features`, a leaf gives instead the `values` of a training row that it holds."""
        trees = [estimator.tree_ for estimator in estimators]
        sizes = [tree.node_count for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        children = np.column_stack([joined("children_left"), joined("children_right")])
        split = children[:, 0] >= 0
        children += np.repeat(starts, sizes)[:, None]
        number = np.cumsum(~split) - 1
        if features is None or values is None:
            values = joined("value")[~split, :, 0]
        else:
            single = np.ascontiguousarray(features, np.float32)
            for start, tree in zip(starts, trees, strict=True):
                number[start + tree.apply(single)] = np.arange(len(values))
        leaves = np.arange(len(values))
        number[split] = len(leaves) + np.arange(split.sum())
        exact = joined("threshold")[split]
        threshold = exact.astype(np.float32)  # rounded down, it splits single-precision features alike
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        return cls(
            number[starts],
            np.pad(joined("feature")[split].astype(np.int16), (len(leaves), 0)),
            np.pad(threshold, (len(leaves), 0)),
            np.vstack([np.column_stack([leaves, leaves]), number[children[split]]]).astype(np.int32),
            values.astype(np.float32),
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The mean over the trees, (n, outputs)."""
        return self.mean(self.leaves(features))

    def mean(self, leaves: np.ndarray) -> np.ndarray:
        total = np.zeros((leaves.shape[1], self.values.shape[1]))
        for start in range(0, len(leaves), ADDED_AT_ONCE):
            total += self.values.take(leaves[start : start + ADDED_AT_ONCE], axis=0).sum(axis=0)
        return total / len(leaves)

    def leaves(self, features: np.ndarray) -> np.ndarray:
        """The row of `values` that each tree gives, (trees, n)."""
        single = np.ascontiguousarray(features, np.float32)  # as scikit-learn compares them
        at_once = max(1, WALKS // max(len(single), 1))
        starts = range(0, len(self.roots), at_once)
        return np.vstack([self._walk(single, self.roots[start : start + at_once]) for start in starts])

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Feature, threshold and child, with node k at 2k: then 2k is its left child, and 2k + 1 its right."""
        children = 2 * self.children.ravel().astype(np.intp)
        return self.feature.astype(np.intp).repeat(2), self.threshold.repeat(2), children

    def _walk(self, features: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """(roots, n): all rows go down these trees together, and those that have arrived are swept out."""
        (count, width), (feature, threshold, child) = features.shape, self._tables
        node = leaves = np.repeat(2 * roots, count)
        walks, offset = np.arange(len(node)), np.tile(np.arange(count) * width, len(roots))
        steps = STEPS_BEFORE_SWEEPS
        while len(walks):
            for _ in range(steps):
                place = feature.take(node, mode="wrap")
                place += offset
                node += features.take(place, mode="wrap") > threshold.take(node, mode="wrap")
                node = child.take(node, mode="wrap")
            leaves[walks], steps = node, STEPS_BETWEEN_SWEEPS
            going = np.flatnonzero(node >= 2 * len(self.values))
            node, walks, offset = node.take(going), walks.take(going), offset.take(going)
        return (leaves >> 1).reshape(len(roots), count)


def extra_trees(
    count: int, features: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> list[Any]:
    """The trees of `ExtraTreesRegressor(count, random_state=0)`, which on small data spends most time on checks."""
    from sklearn import config_context  # slow to load, and predicting does without
    from sklearn.tree import ExtraTreeRegressor

    single, draw, trees = np.asfortranarray(features, np.float32), np.random.RandomState(0), []
    with config_context(skip_parameter_validation=True):
        for seed in draw.randint(np.iinfo(np.int32).max, size=count):
            draw.seed(seed)
            trees.append(ExtraTreeRegressor(random_state=draw).fit(single, y, weights, check_input=False))
    return trees
