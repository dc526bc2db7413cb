import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

import fastmle as fm

KINDS = ["coverage", "bias", "rmse", "histogram", "qq", "zip"]
TEX = r"_$\nosuchcommand{$"


@pytest.fixture(scope="module")
def grid():
    return fm.simulate(fm.exponential(rate=[1, 2]), n=[40, 5, 10], reps=400, rng=1, intervals=["wald", "lr"])


def texts(figure):
    figure.savefig(io.BytesIO(), format="svg")
    return " ".join(each.get_text().replace("\n", " ") for each in figure.findobj(Text))


def has_line(axes, x, y):
    return any(
        len(line.get_xdata()) == len(x) and np.allclose(line.get_xydata(), np.transpose([x, y])) for line in axes.lines
    )


def test_coverage_has_each_method_its_band_and_the_nominal_line(grid):
    table = grid.to_pandas().sort_values("n")
    for axes, (_, panel) in zip(grid.plot("coverage").axes, table.groupby("true_rate"), strict=True):
        assert has_line(axes, [0, 1], [0.95, 0.95])
        for band, method in zip(axes.collections, ["wald", "lr"], strict=True):
            rows = panel[panel.method == method]
            assert has_line(axes, rows.n, rows.coverage)
            lowest = (rows.coverage - 1.96 * rows.coverage_mcse).min()
            assert band.get_paths()[0].vertices[:, 1].min() == pytest.approx(lowest, abs=1e-5)


def test_bias_against_a_parameter(grid):
    rows = grid.to_pandas().query("n == 5 and method == 'wald'")
    assert has_line(grid.plot("bias", x="rate").axes[0], [1, 2], rows.bias)


def test_rmse_is_on_log_axes_with_the_bound(grid):
    (axes,), n = grid.plot("rmse").axes, np.array([5, 10, 40])
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert has_line(axes, n, 2 / np.sqrt(n))


@pytest.mark.parametrize("n", [7, 130, 1500])
def test_bars_of_a_proportion_are_the_binomial_law(n):
    study = fm.simulate(fm.bernoulli(p=0.3), n=n, reps=40_000, rng=1)
    heights, edges, _ = study.plot("histogram").axes[0].patches[0].get_data()
    inner = slice(len(edges) // 4, -len(edges) // 4)  # the tails may lack a point of the lattice
    assert edges[inner] * n % 1 == pytest.approx(0.5)
    exact = np.diff(stats.binom.cdf(edges * n, n, 0.3))
    assert (np.abs(heights * np.diff(edges) - exact) < 5 * np.sqrt(exact / 40_000) + 1e-4).all()
    assert exact.sum() > 0.995


def test_qq_shows_the_studys_own_estimates(grid):
    estimates = np.sort([1 / grid.sample(at, cell=1).mean() for at in range(30)])
    z = stats.norm.ppf((np.arange(30) + 0.5) / 30)
    (axes,) = grid.plot("qq", cell=1, count=30).axes
    assert has_line(axes, z, estimates)
    assert has_line(axes, z[[0, -1]], 1 + z[[0, -1]] / np.sqrt(5))


def test_zip_has_the_studys_misses_on_top(grid):
    for axes, record in zip(grid.plot("zip", cell=1).axes, grid.records()[2:4], strict=True):
        covers, misses = (np.array(each.get_segments()) for each in axes.collections)
        assert len(misses) == round(400 * (1 - record["coverage"])) > 0
        assert covers[..., 1].max() < misses[..., 1].min()


@pytest.mark.parametrize("kind", KINDS)
def test_labels_are_plain_and_infinite_estimates_are_survived(kind):
    before = matplotlib.rcParams.copy()
    study = fm.simulate(fm.bernoulli(p=0.1), n=[5, 30], reps=300, rng=1, targets={TEX: "log(p)"})
    shown = texts(study.plot(kind, TEX))
    assert TEX in shown
    assert {"coverage": "nominal", "bias": "left out", "rmse": "left out", "zip": "run off"}.get(
        kind, "infinite"
    ) in shown
    assert matplotlib.rcParams.copy() == before


def test_rivals_are_curves():
    study = fm.simulate(fm.exponential(rate=1), n=[5, 30], reps=300, rng=1, estimators={TEX: "bias_corrected"})
    figure = study.plot("bias")
    assert TEX in texts(figure)
    assert has_line(figure.axes[0], [5, 30], [each["bias"] for each in study.records()[1::2]])


def test_an_irregular_target_has_no_normal_curve():
    study = fm.simulate(fm.uniform(upper=1), n=[5, 30], reps=300, rng=1)
    assert "asymptotic" not in "".join(texts(study.plot(kind)) for kind in ("rmse", "histogram", "qq"))
    with pytest.warns(fm.FitWarning):
        study = fm.simulate(fm.uniform(upper=1), n=5, reps=30, intervals="wald")
    for kind in ("coverage", "zip"):
        with pytest.raises(ValueError, match="lr"):
            study.plot(kind)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("coverge", {}, "did you mean 'coverage'"),
        ("bias", {"target": "rat"}, "did you mean 'rate'"),
        ("bias", {"x": "shape"}, "Choose from: n, rate"),
        ("bias", {"cells": 0}, "did you mean 'cell'"),
        ("bias", {"cell": 6}, "at most 5"),
        ("bias", {"cell": []}, "nothing to plot"),
        ("zip", {"method": "score"}, "Choose from: wald, lr"),
        ("qq", {"count": 1e9}, "at most"),
    ],
)
def test_bad_requests_name_the_remedy(grid, kind, options, message):
    with pytest.raises(ValueError, match=message):
        grid.plot(kind, **options)


def test_too_many_panels_are_refused():
    with pytest.raises(ValueError, match="cell="):
        fm.simulate(fm.exponential(rate=1), n=range(5, 18), reps=10).plot("histogram")


def test_the_profile_and_parabola_are_the_closed_forms():
    (axes,) = fm.fit(fm.exponential, [1, 2, 2, 3]).plot("rate", 0.9).axes
    rate = axes.lines[0].get_xdata()
    assert has_line(axes, rate, 4 * np.log(2 * rate) - 8 * rate + 4)
    assert has_line(axes, rate, -8 * (rate - 0.5) ** 2)
    assert has_line(axes, [0, 1], [-stats.chi2.ppf(0.9, 1) / 2] * 2)


def test_profiles_at_an_edge_and_without_one_sample():
    assert has_line(fm.fit(fm.uniform, [1, 2]).plot().axes[0], [0, 1], [np.log(0.05)] * 2)
    with pytest.warns(fm.FitWarning):
        fit = fm.fit(fm.bernoulli, [0, 0, 0])
    assert "MLE -inf, interval -inf to" in texts(fit.plot("log(p)"))
    with pytest.raises(ValueError, match="batch"):
        fm.fit(fm.exponential, np.ones((2, 3))).plot()


def test_a_notebook_gets_a_picture_without_pyplot():
    code = (
        "import sys, fastmle as fm; png = fm.simulate(fm.exponential(1), 5, 50).plot('bias')._repr_png_();"
        "assert png[1:4] == b'PNG' and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_target_of_a_profile_has_its_own_panel():
    fit = fm.fit(fm.gamma, fm.gamma(2, 1).sample(30, rng=1))
    assert len(fit.plot([lambda shape, rate: shape / rate, lambda rate: 1 / rate]).axes) == 2
    assert [axes.get_xlabel() for axes in fit.plot({"mean": "shape / rate"}).axes] == ["mean"]
