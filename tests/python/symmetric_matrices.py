"""Symmetric matrices that are not definite, many of them made to defeat pivoting inside blocks."""

import numpy as np


def distances(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


def orthogonal(n, random):
    return np.linalg.qr(random.standard_normal((n, n)))[0]


def kriging(n, random):
    points = random.random((n, random.integers(1, 4)))
    points = points[np.argsort(points[:, 0])] if random.random() < 0.3 else points
    a = distances(points) * 10 ** random.uniform(-3, 5)
    a[-1] = a[:, -1] = 1
    a[-1, -1] = 0
    return a


def multiquadric(n, random):
    return np.sqrt(distances(random.random((n, 3))) ** 2 + 10 ** random.uniform(-4, -1))


def scattering(n, random):
    r = distances(random.random((n, 3))) * n ** (1 / 3) + np.eye(n) * random.uniform(0.1, 0.5)
    return np.exp(1j * r * random.uniform(0.3, 3)) / r


def saddle_point(n, random):
    m = random.integers(1, n // 2)
    root = random.standard_normal((n - m, n - m)) * np.logspace(0, -random.uniform(0, 4), n - m)
    constraints = random.standard_normal((m, n - m)) * 10 ** random.uniform(-4, 2)
    regularised = -np.eye(m) * random.choice([0, 1e-8, 1e-2])
    a = np.block([[root @ root.T / n, constraints.T], [constraints, regularised]])
    return a[::-1, ::-1] if random.random() < 0.3 else a


def mixed_signs(n, random):
    turn = random.choice([0, 1j])
    a = random.standard_normal((n, n)) + turn * random.standard_normal((n, n))
    a = a + (a.T if random.random() < 0.5 else a.conj().T)
    a = a + np.diag(random.choice([-1, 1], n) * n**0.5 * 10 ** random.uniform(-1, 1))
    return a if turn else a.real


def hollow_pairs(n, random):
    """Every pivot needs a pair of rows."""
    n -= n % 2
    turns = np.exp(2j * np.pi * random.random(n // 2)) if random.random() < 0.5 else np.ones(n // 2)
    a = random.standard_normal((n, n)) * 10 ** random.uniform(-3, -1.3) + np.kron(
        np.diag(turns), [[0, 1], [0, 0]]
    )
    return a + (a.T if random.random() < 0.5 else a.conj().T)


def shifted_operator(n, random):
    potential = np.diag(random.random(n) * 10 ** random.uniform(-2, 1))
    return potential - np.eye(n, k=1) - np.eye(n, k=-1) + random.uniform(-1, 2.2) * np.eye(n)


def edited_covariance(n, random):
    kernel = np.exp(-(distances(random.random((n, 2))) ** 2) * 10 ** random.uniform(0, 2))
    return kernel - np.eye(n) * 10 ** random.uniform(-10, -2)


def nearly_singular_block(n, random):
    """A leading block has a tiny eigenvalue, and the rest of the matrix is coupled to it by any strength."""
    k = 64 * random.integers(1, (n - 1) // 64 + 1)
    tiny = random.choice([0, 10 ** random.uniform(-14, -1)], p=[0.1, 0.9])
    a = np.diag(random.choice([-1, 1], n) * random.uniform(0.5, 1, n))
    a[0, 0], a[k, k] = tiny, random.choice([0, 1e-4, 1])
    a[0, k] = a[k, 0] = max(tiny, 1e-16) ** random.uniform(0.2, 0.7)
    turn = np.eye(n)
    for lines in slice(0, k), slice(k, n):
        if random.random() < 0.6:
            turn[lines, lines] = orthogonal(len(turn[lines]), random)
    a = turn @ a @ turn.T
    if random.random() < 0.5:  # large entries that hide the tiny ones from the scaling
        a[0, 1] = a[1, 0] = a[0, 1] + 1
        a[0, 0] += 1 / a[1, 1]
    return (a + a.T) / 2


def graded_spectrum(n, random):
    signs = np.where(random.random(n) < random.choice([0.02, 0.5]), -1, 1)
    turn = orthogonal(n, random)
    a = turn * (signs * np.logspace(0, -random.uniform(1, 12), n)) @ turn.T
    return (a + a.T) / 2


def mixed_units(n, random):
    a = random.choice([kriging, mixed_signs, saddle_point])(n, random)
    units = 2.0 ** random.integers(-(most := random.choice([3, 10, 60])), most, len(a))
    return a * units * units[:, None]


FAMILIES = [
    kriging,
    multiquadric,
    scattering,
    saddle_point,
    mixed_signs,
    hollow_pairs,
    shifted_operator,
    edited_covariance,
    nearly_singular_block,
    graded_spectrum,
    mixed_units,
]


def correction_to(a, x):
    """The inverse minus x, from a residual whose leading part is exact."""

    def split(matrix, axis):
        unit = 2.0 ** np.ceil(np.log2(np.abs(matrix).max(axis, keepdims=True)) - 20)
        high = np.round(matrix / unit) * unit
        return high, matrix - high

    (a_high, a_low), (x_high, x_low) = split(a, 1), split(x, 0)
    return x @ (np.eye(len(a)) - a_high @ x_high - a_high @ x_low - a_low @ x)


def errors_of(a, x, by_lu, random):
    """That of x, and LU's. One LU can be lucky, so that is the largest over three orders of the unknowns."""
    units = 2.0 ** np.round(np.log2(np.abs(by_lu).max(0) / np.abs(a).max(0)) / 4)
    units *= 2.0 ** -np.round(np.log2(units).mean())
    scales = units * units[:, None]
    correction = correction_to(a * scales, by_lu / scales) * scales
    order = np.ix_(*[random.permutation(len(a))] * 2)
    shuffled = np.empty_like(x)
    shuffled[order] = np.linalg.inv((a * scales)[order]) * scales[order]
    inverses = x, by_lu, np.linalg.inv(a * scales) * scales, shuffled
    errors = [np.linalg.norm(inverse - by_lu - correction) / np.linalg.norm(by_lu) for inverse in inverses]
    return errors[0], max(*errors[1:], np.finfo(float).eps)
