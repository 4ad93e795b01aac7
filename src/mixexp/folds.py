"""Splits a sample into folds. `compare` and the ensemble's weights both hold rows out through here."""

from collections.abc import Iterator

import numpy as np

from mixexp.support.arrays import Integers


def held_out_counts(
    counts: Integers, clusters: Integers | None, folds: int, rng: np.random.Generator
) -> Iterator[Integers]:
    """For each fold, how many of each distinct row it holds out.

    Clusters are numbered from 0, and stay whole. The observations of a row in cluster -1 are split freely.
    """
    free, fold_of = counts, np.full(len(counts), -1)
    if clusters is not None:
        free = counts * (clusters < 0)
        fold_of = np.append(rng.permutation(clusters.max() + 1) % folds, -1)[clusters]
    for fold in range(folds):
        held = rng.multivariate_hypergeometric(free, free.sum() // (folds - fold))
        free = free - held
        yield held + counts * (fold_of == fold)
