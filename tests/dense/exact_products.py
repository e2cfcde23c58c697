"""Hard FP64 products and their exact values. `write` saves a.npy and b.npy, and `judge` checks c.npy = a.T @
b."""

import sys
from fractions import Fraction

import numpy as np

M, N, K = 21, 19, 150


def write():
    rng = np.random.default_rng(5)
    a, b = rng.standard_normal((M, K)), rng.standard_normal((K, N))
    a[:10] *= 10.0 ** rng.integers(-140, 140, (10, 1))
    b[:, :10] *= 10.0 ** rng.integers(-140, 140, 10)
    a[10:12], b[:, 10:12] = rng.integers(-(10**6), 10**6, (2, K)), rng.integers(-(10**6), 10**6, (K, 2))
    a[12], a[13], a[14], a[15] = 0, a[13] * 1e-315, a[14] * 1e300, a[15] * 1e-160
    b[:, 12], b[:, 13] = b[:, 12] * 1e-160, b[:, 13] * 1e300
    # Sums that are a power of two, and just under one.
    a[16], b[:, 14], b[:, 15] = (
        np.eye(K)[0] + np.eye(K)[1],
        2 * np.eye(K)[0],
        np.eye(K)[0] - 2.0**-53 * np.eye(K)[1],
    )
    a[17, 3], a[18, 4], b[5, 16] = np.nan, np.inf, -np.inf
    np.save("a.npy", a.T)
    np.save("b.npy", b)


def length(line):
    largest = abs(line).max()
    return Fraction(largest) * Fraction(np.linalg.norm(line / largest)) if largest else 0


def judge():
    a, b, c = np.load("a.npy").T, np.load("b.npy"), np.load("c.npy")
    for (row, column), found in np.ndenumerate(c):
        left, right, place = a[row], b[:, column], (row, column, found)
        if not np.isfinite([left, right]).all():
            assert np.isnan(found), place
            continue
        exact = sum(Fraction(x) * Fraction(y) for x, y in zip(left, right))
        if abs(exact) > sys.float_info.max:
            assert found == (np.inf if exact > 0 else -np.inf), place
        elif row in (10, 11, 12, 16) and column in (10, 11, 14, 15):
            assert found == float(exact), place
        else:
            allowed = length(left) * length(right) / 2**53 + Fraction(1, 2**1075)
            assert abs(Fraction(found) - exact) <= allowed, place


{"write": write, "judge": judge}[sys.argv[1]]()
