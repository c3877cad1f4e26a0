"""Shows what the command reads from a file."""

import os
from pathlib import Path

import numpy as np
from command import refuse, succeed

A = np.array([[4.5, 1, 2], [0, 3, -1.25], [5, -2, 6]])
Z = A + 1j * A[::-1]
S = A @ A.T


def write(name, content, encoding="utf-8"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return name


def assert_reads(source, expected, *options):
    """Bit for bit: a product with the identity changes no value."""
    np.save("identity.npy", np.eye(np.shape(expected)[0]))
    succeed("multiply", "identity.npy", source, "product.npy", "--overwrite", *options)
    np.testing.assert_array_equal(np.load("product.npy"), expected)


def assert_inverts(source, expected, *options):
    report = succeed("invert", source, "inverse.npy", *options)
    inverse = np.linalg.inv(np.asarray(expected, np.result_type(expected, float)))
    np.testing.assert_allclose(np.load("inverse.npy"), inverse, atol=1e-11 * abs(inverse).max(), rtol=0)
    os.remove("inverse.npy")
    return report


def refuses(source, cause, *options):
    return refuse(2, cause, "invert", source, "x.npy", *options)
