"""A weighted sum of products of one-column functions on a whole grid, as one matrix product."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from mixexp.support.arrays import Floats, blocks


def sum_of_products(
    shape: Sequence[int], terms: int, factors: Callable[[slice], tuple[Floats, Sequence[Floats]]]
) -> Floats:
    """`factors` gives a block of terms' weights, and for each axis a table of shape (codes, terms)."""
    left, right = _balanced_halves(shape)
    total = np.zeros((prod(shape[j] for j in left), prod(shape[j] for j in right)))
    for block in blocks(terms, sum(total.shape)):
        weights, tables = factors(block)
        first = _outer(weights, [tables[j] for j in left])
        total += first @ _outer(np.ones_like(weights), [tables[j] for j in right]).T
    return total.reshape([shape[j] for j in left + right]).transpose(np.argsort(left + right)).copy()


def _balanced_halves(shape: Sequence[int]) -> tuple[list[int], list[int]]:
    halves: tuple[list[int], list[int]] = ([], [])
    for j in sorted(range(len(shape)), key=lambda j: -shape[j]):
        min(halves, key=lambda half: prod(shape[i] for i in half)).append(j)
    return halves


def _outer(start: Floats, tables: Sequence[Floats]) -> Floats:
    """For each term, the flattened outer product of its column in every table."""
    product = start[None]
    for table in tables:
        product = (product[:, None] * table).reshape(-1, len(start))
    return product
