"""Splits a sample into folds. `compare` and the ensemble's weights both hold rows out through here."""

from collections.abc import Iterator

import numpy as np

from mixexp.support.arrays import Integers


def held_out_counts(
    counts: Integers, clusters: Integers | None, folds: int, rng: np.random.Generator
) -> Iterator[Integers]:
    """For each fold, how many of each distinct row it holds out. Clusters are numbered from 0, and stay whole."""
    if clusters is not None:
        fold_of = (rng.permutation(clusters.max() + 1) % folds)[clusters]
        yield from (counts * (fold_of == fold) for fold in range(folds))
        return
    for left in range(folds, 0, -1):
        yield (held := rng.multivariate_hypergeometric(counts, counts.sum() // left))
        counts = counts - held
