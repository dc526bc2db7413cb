"""Each script of the gallery, at a small size, bears out its claim."""

import importlib
import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "scripts" / "examples"
ERRORS = 4  # Monte Carlo errors allowed


@pytest.fixture
def run(monkeypatch):
    """Runs an example, checks its exact figures and its bounds, and returns its lines."""
    monkeypatch.syspath_prepend(FOLDER)

    def lines(name, *size):
        found = importlib.import_module(name).run(*size).lines
        for label, line in found.items():
            if line.kind == "exact":
                assert agrees(line), (label, line)
            if line.kind == "bound":
                assert line.simulated <= line.theory + ERRORS * line.mcse, (label, line)
        return found

    return lines


def agrees(line, value=None, slack=0.0):
    """`slack` is for what a limit leaves out at this n, or for the error of a simulated reference."""
    value = line.theory if value is None else value
    return abs(line.simulated - value) <= ERRORS * line.mcse + slack + 1e-9 * abs(value)


def below(smaller, larger):
    return larger.simulated - smaller.simulated > ERRORS * (smaller.mcse + larger.mcse)


def test_normality(run):
    lines = run("normality", 20_000)
    assert agrees(lines["p: Wald coverage"], slack=0.003)
    assert agrees(lines["rate: Wald coverage"], slack=0.005)
    assert agrees(lines["1 success in 4: likelihood at 1/4"], 0.25 * 0.75**3)


def test_consistency(run):
    lines = run("consistency", 20_000)
    assert below(lines["n = 640: RMSE / Cramér-Rao bound"], lines["n = 10: RMSE / Cramér-Rao bound"])
    assert agrees(lines["n = 640: RMSE / Cramér-Rao bound"], slack=2.5 / 640)
    assert agrees(lines["last slope of log RMSE in log n"], slack=0.006)


def test_delta_method(run):
    limits = [line for line in run("delta_method", 10_000).values() if line.kind == "limit"]
    assert len(limits) == 7
    assert all(agrees(line, slack=line.theory * 2 / 500) for line in limits)


def test_umvue(run):
    lines = run("umvue", 100_000)
    assert below(lines["Bernoulli p(1 - p): MLE RMSE"], lines["Bernoulli p(1 - p): UMVUE RMSE"])
    for name in ("uniform endpoint", "Poisson P(X = 0)"):
        assert below(lines[f"{name}: UMVUE RMSE"], lines[f"{name}: MLE RMSE"])


def test_irregular_rates(run):
    lines = run("irregular_rates", 50_000)
    for name in ("Uniform endpoint", "Pareto minimum"):
        assert agrees(lines[f"{name}: the same, against the exponential"], slack=0.002)


def test_binomial_coverage(run):
    lines = run("binomial_coverage", 10_000)
    for label, exact in {
        "p = 0.5, n = 17: wald": 0.950958252,
        "p = 0.5, n = 40: wald": 0.919309532,
        "p = 0.2, n = 98: score": 0.957596400,
        "p = 0.005, n = 591: wald": 0.944948221,
        "p = 0.005, n = 592: wald": 0.792155254,
        "p = 0.005, n = 592: lr": 0.917400291,
    }.items():
        assert lines[label].theory == pytest.approx(exact, abs=1e-9)


def test_bias_correction(run):
    lines = run("bias_correction", 20_000)
    # Closed forms of the first-order bias, and n times the bias at n = 20 from an independent simulation.
    for name, first_order, simulated, error in [
        ("Weibull", 2.759061, 3.0402, 0.006),
        ("gamma", 5.393271, 6.329, 0.025),
    ]:
        assert lines[f"{name}, n = 20: n bias"].theory == pytest.approx(first_order, rel=1e-6)
        assert agrees(lines[f"{name}, n = 20: n bias"], simulated, 2 * error)
        assert agrees(lines[f"{name}, n = 20: n bias, corrected"], slack=0.07)
        for z in (0, 2):
            normal, refined = (lines[f"{name}, n = 100: P(z <= {z}), against {law}"] for law in ("normal", "Edgeworth"))
            assert agrees(refined, slack=1 / 100)
            assert not agrees(normal, slack=1 / 100)


def test_wilks(run):
    lines = run("wilks", 10_000)
    assert not agrees(lines["n = 10: size of lr"])
    assert agrees(lines["n = 200: mean LR statistic"], slack=2 / 200)
    for method in ("wald", "score", "lr"):
        assert agrees(lines[f"n = 200: size of {method}"], slack=0.002)
        for shape in (0.9, 1.15):  # local power is right only to order n^-1/2
            assert agrees(lines[f"n = 200: power of {method} at {shape}"], slack=0.5 / 200**0.5)


def test_bernstein_von_mises(run):
    lines = run("bernstein_von_mises", 5_000)
    assert below(lines["n = 2000: (mode - MLE) / se"], lines["n = 100: (mode - MLE) / se"])
    assert not agrees(lines["n = 100: coverage of mode ± 1.96 sd"], slack=0.004)
    assert agrees(lines["n = 2000: coverage of mode ± 1.96 sd"], slack=0.004)


def test_time_series(run):
    lines = run("time_series", 3_000)
    assert agrees(lines["MA(1) at -1: share of estimates at -1"], 0.6467, 0.001)  # from a grid search
    limits = [line for line in lines.values() if line.kind == "limit"]
    assert len(limits) == 8
    assert all(agrees(line, slack=0.01 * line.theory) for line in limits)


def test_high_dimensions(run):
    lines = run("high_dimensions", 60, 600)
    assert lines["inflation of the MLE"].theory == pytest.approx(1.49935, abs=1e-5)
    assert agrees(lines["inflation of the MLE"], slack=0.04)
    assert agrees(lines["n var of a null estimate"], slack=2)
    assert agrees(lines["coverage of adjusted 95% intervals"], slack=0.005)
    assert lines["coverage of classical 95% intervals"].simulated < 0.9


def test_solvers(run):
    lines = run("solvers", 1_000)
    for rival in ("scoring", "BFGS"):
        assert below(lines["Weibull, n = 50: passes of Newton"], lines[f"Weibull, n = 50: passes of {rival}"])
        assert lines[f"largest gap in shape, {rival} to Newton"].simulated < 1e-5
    for n, false, none in [(5, 0.4486, 0.6504), (20, 0.3345, 0.7165)]:  # from 200,000 replicates or more
        assert agrees(lines[f"Cauchy, n = {n}: false maxima"], false, 0.002)
        assert agrees(lines[f"Cauchy, n = {n}: share with none"], none, 0.002)
        assert lines[f"Cauchy, n = {n}: fit is the highest maximum"].simulated == 1


def test_new_distribution(run):
    lines = run("new_distribution", 5_000)
    assert len(lines) == 8
    for label, line in lines.items():
        assert agrees(line, slack=0.003 if "coverage" in label else 0.015 * abs(line.theory)), label


def test_a_script_prints_its_table_and_saves_its_picture(monkeypatch, tmp_path, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", ["irregular_rates.py", str(tmp_path / "new"), "--reps", "1000"])
    with matplotlib.rc_context():
        runpy.run_path(str(FOLDER / "irregular_rates.py"), run_name="__main__")
    assert re.search(r"lr coverage, with 2 df +0\.9\d* +0\.00\d+ +0\.95  exact", capsys.readouterr().out)
    assert (tmp_path / "new" / "irregular_rates.png").read_bytes().startswith(b"\x89PNG")


def test_every_script_is_indexed_and_tested():
    names = {each.stem for each in FOLDER.glob("*.py")} - {"gallery"}
    assert set(re.findall(r"examples/(\w+)\.py\)", (ROOT / "docs" / "gallery.md").read_text("utf-8"))) == names
    assert {f"test_{name}" for name in names} <= set(globals())
