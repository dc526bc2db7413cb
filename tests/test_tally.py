"""The weighted quantile, the tally and the merge against NumPy."""

import itertools

import numpy as np
import pytest
from harness import from_lines, on_boundary, run

from fastmle.codegen.native import builtin
from fastmle.kernels.layout import LANES, STATUS_COUNT, Sum

QUANTILE = from_lines(["b.work[0] = quantile(b, b.x, True, b.theta[0], b.theta[1], b.theta[2])"])
SAMPLES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "cauchy": lambda rng, size: rng.standard_cauchy(size),
    "tied": lambda rng, size: rng.integers(-2, 3, size).astype(float),
    "constant": lambda rng, size: np.full(size, 0.1),
    "all decades": lambda rng, size: rng.choice([-1, 1], size) * 10 ** rng.uniform(-300, 308, size),
    "neighbours": lambda rng, size: 1 + rng.integers(0, 9, size) * 2.0**-52,
}


def midpoint_quantile(x, level):
    return np.quantile(x, level, method="inverted_cdf") / 2 + np.sort(x)[min(int(level * len(x)), len(x) - 1)] / 2


@pytest.mark.parametrize("split", [False, True], ids=["lanes", "split"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_weighted_quantile(kind, split):
    rng = np.random.default_rng(4)
    for rows, level, most in itertools.product([1, 2, 7, 40, 301], [0, 0.25, 0.37, 0.5, 1], [1, 3]):
        x, weights = SAMPLES[kind](rng, (rows, LANES)), rng.integers(1, most + 1, (rows, LANES))
        axis, work = None if split else 0, on_boundary(np.zeros(LANES))
        given = on_boundary([level * weights.sum(axis), x.min(axis), x.max(axis)])
        run(QUANTILE, split, rows=rows, x=on_boundary(x), weight=on_boundary(1.0 * weights), theta=given, work=work)
        samples = [(x.ravel(), weights.ravel())] if split else zip(x.T, weights.T, strict=True)
        exact = [midpoint_quantile(np.repeat(*each), level) for each in samples]
        np.testing.assert_array_equal(work[: len(exact)], exact)


def tally(columns, truth, wald, chunk):
    """`columns` are the status, estimate, error, low and high."""
    out = np.concatenate([on_boundary([*each, *[0.0] * LANES]) for each in columns])
    sums = np.zeros((-(-columns.shape[1] // chunk), STATUS_COUNT + len(Sum)))
    fields = {"tallied": np.array([1, 2, 2, 2] if wald else [1, 2, 3, 4]), "truths": np.array([truth]), "wald_z": 1.5}
    sizes = {"count": columns.shape[1], "chunk": chunk, "stride": out.size // 5, "tallied_count": 1}
    run(builtin("tally.tally"), argument=sums.ctypes.data, out=out, **fields, **sizes)
    return sums


@pytest.mark.parametrize("wald", [True, False])
@pytest.mark.parametrize("cuts", [[], [1, 2, 40, 41, 500], [20, 37], 4, 64], ids=str)
@pytest.mark.parametrize(("centre", "unit"), [(2.0, 1.0), (2.0**30, 1.0), (3.0, 2.0**-800), (-3.0, 2.0**800)])
def test_tally_and_merge(centre, unit, cuts, wald):
    rng, count = np.random.default_rng(5), 1003
    # Multiples of 2^-13 stay exact beside the largest centre.
    deviation, error = np.round((rng.gamma(2, size=count) - 1.5) * 8192) / 8192, rng.integers(512, 2048, count) / 1024
    status = rng.integers(0, 2, count).astype(float)
    status[20:37], status[900] = 2, 3
    deviation[status > 1] = error[status > 1] = np.nan
    low, high = deviation - 1.5 * error, deviation + (1.5 if wald else 0.75) * error
    deviation[100], error[100], low[100], high[100] = np.inf, np.inf, -np.inf, np.inf
    if not wald:
        low[200:205], high[300:310] = np.nan, np.inf
    columns = np.array(
        [status, (centre + deviation) * unit, error * unit, (centre + low) * unit, (centre + high) * unit]
    )
    if isinstance(cuts, int):
        chunks = tally(columns, centre * unit, wald, cuts)
    else:
        chunks = np.vstack([tally(each, centre * unit, wald, count) for each in np.split(columns, cuts, axis=1)])
    run(builtin("merge.merge"), argument=chunks.ctypes.data, count=len(chunks), final=1, tallied_count=1)
    total = chunks[0]

    assert total[:STATUS_COUNT].tolist() == np.bincount(status.astype(int)).tolist()
    sums, used, bounded = total[STATUS_COUNT:], np.isfinite(deviation), np.isfinite(high - low)
    scale = sums[Sum.SCALE] / unit
    centred, pulls = (deviation[used] - deviation[used].mean()) / scale, deviation[used] / error[used]
    widths, valid = (high - low)[bounded] / scale, low <= high
    exact = {
        Sum.USED: used.sum(),
        Sum.MEAN: (centre + deviation[used].mean()) * unit,
        **{Sum[f"M{power}"]: (centred**power).sum() for power in (2, 3, 4)},
        **{Sum[f"ERROR_{power}"]: ((error[used] / scale) ** power).sum() for power in (2, 4)},
        **{Sum[f"PULL_{power}"]: (pulls**power).sum() for power in (1, 2, 3, 4)},
        Sum.PULLS: used.sum(),
        Sum.BELOW: (deviation < 0).sum(),
        Sum.WIDTH: widths.sum(),
        Sum.WIDTH_2: (widths**2).sum(),
        Sum.ESTIMATED: (status < 2).sum(),
        Sum.COVERED: ((low <= 0) & (high >= 0)).sum(),
        Sum.MISS_BELOW: (valid & (high < 0)).sum(),
        Sum.MISS_ABOVE: (valid & (low > 0)).sum(),
        Sum.COMPUTED: valid.sum(),
        Sum.BOUNDED: bounded.sum(),
    }
    # Each chunk's mean is rounded at the size of the centre.
    np.testing.assert_allclose(sums[list(exact)], list(exact.values()), rtol=1e-13 + 1e-16 * abs(centre))


def test_any_division_of_the_chunks_merges_to_the_same_bits():
    rng, chunk = np.random.default_rng(6), 32
    estimates, errors = rng.gamma(2, size=(2, 45 * chunk + 16))
    chunks = tally(np.array([0 * errors, estimates, errors, errors, errors]), 2.0, True, chunk)

    def merged(rows, first=0, final=0):
        rows = rows.copy()
        block = run(
            builtin("merge.merge"),
            argument=rows.ctypes.data,
            count=len(rows),
            first=first,
            final=final,
            tallied_count=1,
        )
        return rows[: block["count"]]

    whole = merged(chunks)
    assert whole[:, 0].tolist() == [32 * chunk, 8 * chunk, 4 * chunk, chunk, 16]
    assert merged(whole, final=1)[0, STATUS_COUNT + Sum.MEAN] == pytest.approx(estimates.mean(), rel=1e-14)
    for _ in range(20):
        starts, total = [0, *np.unique(rng.integers(1, len(chunks), 5)).tolist()], chunks[:0]
        for start, part in zip(starts, np.split(chunks, starts[1:]), strict=True):
            total = merged(np.vstack([total, merged(part, start * chunk)]))
        np.testing.assert_array_equal(total, whole)
