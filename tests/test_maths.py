"""The elementary functions of the kernels, in ulps against mpmath."""

import functools

import mpmath as mp
import numpy as np
import pytest
from harness import elementwise

EXACT = {
    "exp": mp.exp,
    "expm1": mp.expm1,
    "log": mp.log,
    "log1p": mp.log1p,
    "sin": mp.sin,
    "cos": mp.cos,
    "arctan": mp.atan,
}
LINES = [
    "for row in range(b.rows):",
    *(f"    b.work[{j} * b.rows + row] = {name}(b.theta[row])" for j, name in enumerate(EXACT)),
    f"    b.work[{len(EXACT)} * b.rows + row] = log_ratio(b.theta[row], b.unit[row])",
]
ULPS = dict.fromkeys(EXACT, 2) | {"sin": 3, "cos": 3, "log_ratio": 3}
N = 4000
layouts = pytest.mark.parametrize("split", [False, True], ids=["lanes", "split"])


def compute(name, x, split, pivot=1.0):
    return elementwise(LINES, len(EXACT) + 1, x, pivot, split=split)[[*EXACT, "log_ratio"].index(name)]


def worst_ulps(found, exact):
    with mp.workdps(50):
        return max(abs(mp.mpf(a) - b) / mp.mpf(np.spacing(abs(float(b)))) for a, b in zip(found, exact, strict=True))


@functools.cache
def cases(name):
    rng = np.random.default_rng(1)

    def decades(low, high):
        return 10.0 ** rng.uniform(low, high, N)

    def signed(x):
        return x * rng.choice([-1, 1], len(x))

    small = signed(np.concatenate([decades(-323, 0)[:500], decades(-18, 0)]))
    turns = np.concatenate([np.arange(1, 500), np.floor(decades(3, 14)[:500])]) * (np.pi / 2)
    angles = [small, rng.uniform(-10, 10, N), signed(decades(1, 15)), turns]
    x = {
        "exp": [small, rng.uniform(-3, 3, N), rng.uniform(-745, 709.7, N), [709.782712893384, -745.13]],
        "expm1": [small, rng.uniform(-3, 3, N), rng.uniform(-50, 709.7, N), [709.782712893384]],
        "log": [decades(-323, 308), rng.uniform(0.5, 2, N), 1 + small, [5e-324, np.finfo(float).max]],
        "log1p": [small, rng.uniform(-1, 3, N), decades(0, 308), decades(-15, 0) - 1],
        "sin": angles,
        "cos": angles,
        "arctan": [small, rng.uniform(-4, 4, N), signed(decades(0, 308))],
    }[name]
    x = rng.permutation(np.concatenate(x))
    with mp.workdps(50):
        return x, [EXACT[name](mp.mpf(each)) for each in x]


@layouts
@pytest.mark.parametrize("name", EXACT)
def test_error_in_ulps(name, split):
    x, exact = cases(name)
    assert worst_ulps(compute(name, x, split), exact) <= ULPS[name]


@layouts
@pytest.mark.parametrize("name", EXACT)
def test_special_values_are_numpys(name, split):
    x = [0.0, 5e-324, np.inf, -np.inf, np.nan]
    x += {"exp": [709.79, -745.2, 1e308, -1e308], "expm1": [709.79, -50, 1e308, -1e308]}.get(name, [])
    x += {"log": [-0.0, 1.0, -5e-324, -1.0], "log1p": [-1.0, -1.0000000001, -2.0, -1e308]}.get(name, [])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(compute(name, x, split), getattr(np, name)(x))


@layouts
def test_huge_angles_are_nan_and_not_noise(split):
    assert np.isnan(compute("sin", [1e15, -1e300], split)).all()


@pytest.mark.parametrize("name", EXACT)
def test_a_lane_does_not_depend_on_its_neighbours(name):
    x = cases(name)[0][:1600]
    spoilt = np.where(np.arange(len(x)) % 16 == 5, np.nan, x)
    kept = ~np.isnan(spoilt)
    np.testing.assert_array_equal(compute(name, spoilt, False)[kept], compute(name, x, False)[kept])


@layouts
def test_log_ratio(split):
    rng = np.random.default_rng(2)
    pivot = 10.0 ** np.concatenate([rng.uniform(-290, 290, 3 * N), rng.uniform(-323, -50, N)])
    close = 1 + rng.choice([-0.9, 1], N) * 10.0 ** rng.uniform(-16, 0, N)
    ratios = np.concatenate([close, rng.uniform(0.2, 5, N), 10.0 ** rng.uniform(-8, 8, N)])
    x = np.concatenate([pivot[: 3 * N] * ratios, 10.0 ** rng.uniform(50, 308, N)])
    with mp.workdps(50):
        exact = [mp.log(mp.mpf(a) / b) for a, b in zip(x, pivot, strict=True)]
    assert worst_ulps(compute("log_ratio", x, split, pivot), exact) <= ULPS["log_ratio"]
    np.testing.assert_array_equal(compute("log_ratio", pivot[:N], split, pivot[:N]), 0)
    np.testing.assert_array_equal(compute("log_ratio", [0, np.inf, np.nan], split, 3.0), [-np.inf, np.inf, np.nan])
