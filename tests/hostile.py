"""Rows that strain the filters: each kind is hard for float32, bytes, rotation or boxes."""

import numpy as np

KINDS = [
    "normal",
    "grid",
    "twins",
    "near ties",
    "offset",
    "mixed scales",
    "outliers",
    "denormals",
    "clusters",
    "low rank",
    "constant",
]


def hostile(kind, count, width, dtype, seed=0):
    generator, limits = np.random.RandomState(seed), np.finfo(dtype)
    X = generator.normal(size=(count, width))
    if kind == "grid":
        X = np.rint(X)
    elif kind == "twins":
        X = X[generator.randint(1 + count // 7, size=count)]
    elif kind == "near ties":
        X = (np.rint(X) + 3) * (1 + limits.eps * generator.randint(-2, 3, X.shape))
    elif kind == "offset":
        X += 1e9 if limits.bits == 64 else 1e5
    elif kind == "mixed scales":
        X *= 10.0 ** generator.randint(-10, 21, width)
    elif kind == "outliers":
        X[::37] *= 10.0 ** generator.randint(2, 30, (len(X[::37]), 1))
    elif kind == "denormals":
        X = np.rint(X * 40) * float(limits.smallest_subnormal)
        X[::50] = generator.normal(size=X[::50].shape)
    elif kind == "clusters":
        X = X / 1e3 + 1e3 * generator.normal(size=(9, width))[generator.randint(9, size=count)]
    elif kind == "low rank":
        X = X[:, :2] @ generator.normal(size=(min(width, 2), width)) + X / 1e5
    elif kind == "constant":
        X[:] = 0.1
    return X.astype(dtype)
