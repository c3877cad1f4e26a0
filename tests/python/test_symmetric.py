import warnings

import numpy as np
import pytest
import tileinv
from symmetric_matrices import FAMILIES, errors_of, kriging, scattering


@pytest.mark.parametrize("family", FAMILIES)
def test_inverses_are_symmetric_and_as_accurate_as_lus(family):
    warnings.simplefilter("ignore", tileinv.AccuracyWarning)
    for seed in range(12):
        random = np.random.default_rng(seed)
        a = family(random.integers(70, 200), random)
        try:
            by_lu = tileinv.inv(a, structure="general")
        except tileinv.SingularError:
            continue
        x = tileinv.inv(a, tile_width=int(random.choice([24, 200])))
        assert np.array_equal(x, x.T) or np.array_equal(x, x.conj().T), seed
        error, lu_error = errors_of(a, x, by_lu, random)
        assert error < 10 * lu_error, seed


@pytest.mark.parametrize("family", [kriging, scattering])
def test_users_matrices_take_the_symmetric_path(family):
    a = family(150, np.random.default_rng(4))
    x, report = tileinv.inv(np.tril(a), structure="symmetric", triangle="lower", return_report=True)
    assert report.structure == "symmetric" and not report.notices
    np.testing.assert_array_equal(x, tileinv.inv(a))
    np.testing.assert_allclose(tileinv.slogdet(a), np.linalg.slogdet(a), rtol=1e-9)
