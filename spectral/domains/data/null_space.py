"""The part of the labels that no training can learn, found without any eigenvalue."""

import math

import numpy as np

from spectral.arrays import Array
from spectral.data.duplicates import copies_of, means_over_copies
from spectral.kernels.base import Kernel


def null_part(kernel: Kernel, points: Array, labels: Array) -> Array | None:
    """Project columns of labels on the Gram matrix's null space, or give None if that is unknown.

    A power series with infinitely many positive terms is strictly definite on points of which no
    two are equal or opposite. Opposite points do no harm if both parities have that many terms.
    Then only copies of one point with different labels leave something to project.
    """
    endless = [degree == math.inf for degree in kernel.support]
    if not kernel.hints.definite or not any(endless):
        return None
    copies = copies_of(points)
    if not all(endless) and copies_of(points, up_to_sign=True).max() < copies.max():
        return None
    return np.asarray(labels - means_over_copies(labels, copies)[copies])
