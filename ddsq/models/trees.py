"""A fitted scikit-learn forest as plain arrays, which outlive any version of scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees, end to end. A negative node number n stands for leaf ~n."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  #: (nodes, 2)
    values: np.ndarray  #: (leaves, outputs)

    @classmethod
    def of(cls, forest: Any) -> "Trees":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        children = np.column_stack([joined("children_left"), joined("children_right")])
        leaf = children[:, 0] < 0
        number = np.where(leaf, -np.cumsum(leaf), np.cumsum(~leaf) - 1).astype(np.int32)
        children += np.repeat(starts, sizes)[:, None]
        return cls(
            number[starts],
            joined("feature")[~leaf].astype(np.int8),
            joined("threshold")[~leaf],
            number[children[~leaf]],
            joined("value")[leaf, :, 0].astype(np.float32),
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The mean over the trees, (n, outputs)."""
        count, width = features.shape
        flat = features.astype(np.float32).ravel()  # scikit-learn compares in single precision
        total = np.zeros((count, self.values.shape[1]))
        for root in self.roots:
            node = np.full(count, root)
            rows = np.flatnonzero(node >= 0)
            while len(rows):
                at = node[rows]
                right = flat[rows * width + self.feature[at]] > self.threshold[at]
                node[rows] = at = self.children.take(2 * at + right)
                rows = rows[at >= 0]
            total += self.values.take(~node, axis=0)
        return total / len(self.roots)
