"""Rows that are the same point."""

import numpy as np

from spectral.arrays import Array

_DIRECTIONS, _DECIMALS = 4, 10


def copies_of(points: Array, *, up_to_sign: bool = False) -> Array:
    """Number the distinct unit vectors from 0, and give each row its number.

    Rows count as equal if they are so along a few random directions, up to rounding.
    """
    shadows = points @ np.random.default_rng(0).standard_normal((points.shape[1], _DIRECTIONS))
    if up_to_sign:
        shadows *= np.sign(shadows[:, :1])
    return np.unique(shadows.round(_DECIMALS) + 0.0, axis=0, return_inverse=True)[1].ravel()


def means_over_copies(values: Array, copies: Array) -> Array:
    """Average rows of values over each distinct point. Equal values keep their exact bits."""
    first = values[np.unique(copies, return_index=True)[1]]
    offsets = np.zeros_like(first)
    np.add.at(offsets, copies, values - first[copies])
    return np.asarray(first + offsets / np.bincount(copies)[:, None])
