"""Fits on hard data: stored cases, fresh ones of the same kinds solved in mpmath, and sweeps over every family."""

import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from oracles import CONTINUOUS, IRREGULAR, ORACLES, pair, scipy_log_density
from scipy import optimize, stats

import fastmle as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastmle.FitWarning")
CASES = json.loads((Path(__file__).parent / "data" / "hard_fits.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_stored_case(case):
    family, data = fm.families[case["family"]].fix(**case.get("fixed", {})), np.array(case["data"], float)
    if case["expect"] == "error":
        with pytest.raises(ValueError, match=r"data\[\d+\] is"):
            fm.fit(family, data)
        return
    fit = fm.fit(family, data, censored=case.get("censored"))
    assert fit.status.name.lower() == case["expect"]
    for name, value in case.get("estimate", {}).items():
        assert fit.estimate[name] == pytest.approx(float(value), rel=case["rtol"], abs=0)
    for name, distance in case.get("also_within", {}).items():
        assert abs(fit.estimate[name] - case["estimate"][name]) <= distance
    for name, value in case.get("se", {}).items():
        assert fit.se[name] == pytest.approx(value, rel=max(1e-4, 10 * case["rtol"]), abs=0)
    if "loglik" in case:
        assert fit.loglik == pytest.approx(case["loglik"], rel=1e-7, abs=1e-5)
    if case["expect"] == "no_mle":
        assert np.isnan([*fit.estimate.values(), *fit.se.values(), fit.loglik]).all()


def exact_newton_step(name, x, fit):
    """In 60 digits and in units of the reported errors: the step to the root, the errors there, and the height."""
    names, k = list(fit.estimate), len(fit.estimate)
    with mp.workdps(60):
        values = [mp.mpf(float(each)) for each in x]

        def height(*u):
            point = {each: fit.estimate[each] + mp.mpf(fit.se[each]) * u[j] for j, each in enumerate(names)}
            return mp.fsum(ORACLES[name].log_density(each, **point) for each in values)

        unit, h = np.eye(k, dtype=int).astype(object), mp.mpf(10) ** -14
        gradient = [(height(*h * a) - height(*-h * a)) / (2 * h) for a in unit]
        hessian = [
            [sum(s * t * height(*h * (s * a + t * b)) for s in (1, -1) for t in (1, -1)) / (4 * h * h) for a in unit]
            for b in unit
        ]
        covariance = -(mp.matrix(hessian) ** -1)
        step = covariance * mp.matrix(gradient)
        return np.array(list(step), float), [float(covariance[j, j]) for j in range(k)], float(height(*[0] * k))


LOCATED = {"normal": (), "cauchy": (), "logistic": (), "gumbel": (), "student_t": (1.5,)}
FRESH = [
    *[(name, (*first, *where)) for name, first in LOCATED.items() for where in [(-3e11, 0.5), (0, 1e-160), (0, 1e160)]],
    *[("gev", setting) for setting in [(4e10, 1.0, 0.2), (0, 1e-120, 0.5), (1e130, 1e129, 0.1), (0, 1, 1.5)]],
    *[("gpd", setting) for setting in [(1e-140, 0.4), (1e140, 0.4), (1.0, 12.0)]],
    *[("gamma", setting) for setting in [(3e10, 1e-5), (0.02, 1e30), (2.0, 1e-180), (2.0, 1e180)]],
    *[("weibull", setting) for setting in [(3e9, 7.0), (0.03, 1e20), (900.0, 1e-200), (2.0, 1e250)]],
    *[("beta", setting) for setting in [(4e8, 9e8), (0.02, 3.0), (0.4, 1e14), (1e9, 2.0)]],
    *[("lognormal", setting) for setting in [(300.0, 1e-8), (0.0, 90.0)]],
    *[("lomax", setting) for setting in [(0.03, 1.0), (0.8, 1e-150), (0.8, 1e150)]],
    *[("inverse_gaussian", setting) for setting in [(1e-120, 1e-119), (1e120, 1e121), (1.0, 1e-7), (3.0, 1e13)]],
    *[("negative_binomial", setting) for setting in [(1e7, 0.1), (1e8, 5.0), (1e6, 1e5), (900.0, 0.05)]],
    ("exponential", (1e-290,)),
    ("exponential", (1e290,)),
    ("poisson", (1e13,)),
    ("geometric", (1e-14,)),
    ("power", (1e11,)),
]


def hard_sample(name, setting, seed):
    if name != "inverse_gaussian":
        return pair(name, setting)[1].rvs(25, random_state=seed)
    return setting[0] * stats.invgauss(setting[0] / setting[1]).rvs(25, random_state=seed) * (setting[1] / setting[0])


@pytest.mark.parametrize(("name", "setting"), FRESH, ids=str)
def test_fresh_hard_case(name, setting, seed=1):
    x = hard_sample(name, setting, seed)
    fit = fm.fit(name, x)
    assert fit.status == fm.Status.OK
    step, variances, height = exact_newton_step(name, x, fit)
    estimate, se = np.array([*fit.estimate.values()]), np.array([*fit.se.values()])
    rounding = 4 * np.spacing(abs(estimate)) / se
    assert (abs(step) <= 1e-5 + rounding).all()
    assert variances == pytest.approx(np.ones(len(se)), abs=2e-4 + rounding.max())
    assert fit.loglik == pytest.approx(height, rel=1e-7, abs=1e-4)


@pytest.mark.parametrize(
    "name",
    [each for each in CONTINUOUS if each not in ("exponential", "lomax", "power", "uniform")],
)
def test_equal_values_have_no_estimate(name):
    x = np.repeat([[0.1], [0.7], [1 / 3], [3e-90]], 7, axis=1)
    assert (fm.fit(name, x).status == fm.Status.NO_MLE).all()


def test_cauchy_with_most_values_tied_has_no_estimate():
    assert fm.fit(fm.cauchy, [2.0, 2.0, 2.0, 2.0, 2.0, -1.0, 3.5, 9.0]).status == fm.Status.NO_MLE


@pytest.mark.parametrize("n", [3, 6, 15, 40])
def test_cauchy_with_a_known_scale_finds_the_highest_root(n):
    rng = np.random.default_rng(n)
    x = rng.uniform(-60, 60, (300, n)) + rng.standard_cauchy((300, n))
    # Every maximum lies within one scale of an observation.
    grid = (x[..., None] + np.linspace(-1, 1, 21)).reshape(300, -1, 1)
    best = (-np.log(np.pi * (1 + (x[:, None] - grid) ** 2))).sum(axis=-1).max(axis=1)
    assert (fm.fit(fm.cauchy.fix(scale=1), x).loglik >= best - 1e-9).all()


def test_limits_are_named_with_the_limiting_fit():
    rng = np.random.default_rng(1)
    counts = rng.poisson(4.0, (2000, 15))
    fit, excess = fm.fit(fm.negative_binomial, counts), counts.var(axis=1) - counts.mean(axis=1)
    assert (fit.status == np.where(excess > 1e-9, fm.Status.OK, fm.Status.BOUNDARY)).all()
    assert fit.estimate["mean"] == pytest.approx(counts.mean(axis=1), rel=1e-8)

    x = rng.uniform(size=(200, 60))
    fit = fm.fit(fm.student_t, x)
    assert (fit.status == fm.Status.BOUNDARY).all() and np.isinf(fit.estimate["df"]).all()
    assert fit.estimate["scale"] == pytest.approx(x.std(axis=1), rel=1e-7)
    assert fit.se["loc"] == pytest.approx(x.std(axis=1) / np.sqrt(60), rel=1e-5)

    fit = fm.fit(fm.lomax, x)
    assert (fit.status == fm.Status.BOUNDARY).all()
    assert fit.loglik == pytest.approx(-60 * np.log(x.mean(axis=1)) - 60, abs=1e-6)
    assert fit.delta("scale / shape").estimate == pytest.approx(x.mean(axis=1), rel=1e-7)


@pytest.mark.parametrize("name", ORACLES)
def test_the_solver_rarely_gives_up(name, reps=10_000):
    truths = [pair(name, setting)[0] for setting in ORACLES[name].settings]
    records = fm.simulate(truths, [10, 30, 200], reps, rng=1, intervals=[]).records()
    assert {(r["cell"], r["not_converged"]) for r in records if r["not_converged"] >= reps / 10_000} == set()


def scipy_maximum(name, truth, x):
    """The height that Nelder-Mead reaches from the truth, or -inf if it runs into an unbounded corner."""
    names, law = truth.family.parameters, pair(name)[1].dist
    start = np.array([truth.parameters[each] for each in names])
    real = np.array([each in ("mu", "loc") or (each == "shape" and name in ("gev", "gpd")) for each in names])
    steps = np.where([each == "shape" for each in names], 1, x.std())

    def point(u):
        return truth.parameters | dict(zip(names, np.where(real, start + u * steps, start * np.exp(u)), strict=True))

    def loss(u):
        # Freezing a SciPy law costs far more than evaluating it.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(type(law), "freeze", lambda _, *args, **named: (args, named))
            args, named = ORACLES[name].scipy(**point(u))
        value = -(law.logpmf if hasattr(law, "pmf") else law.logpdf)(x, *args, **named).sum()
        return value if np.isfinite(value) and abs(u).max() < 12 else 1e300

    simplex = np.vstack([np.zeros(len(names)), 0.1 * np.eye(len(names))])
    with np.errstate(all="ignore"):
        found = optimize.minimize(loss, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex})
    values = point(found.x)
    cornered = name in ("gev", "gpd", "student_t") and (
        not found.success
        or not -0.99 < values.get("shape", 0) < 4
        or values["scale"] < 1e-4 * truth.parameters["scale"]
    )
    return -np.inf if cornered else -found.fun


@pytest.mark.parametrize("name", ORACLES)
def test_scipy_does_not_climb_higher(name, count=1, sizes=(10, 30)):
    for setting in ORACLES[name].settings:
        truth, law = pair(name, setting)
        for n in sizes:
            samples = law.rvs((count, n), random_state=n)
            fit = fm.fit(truth.family, samples)
            for at in np.flatnonzero(fit.status <= fm.Status.BOUNDARY):
                x, values = samples[at], {each: fit.estimate[each][at] for each in fit.estimate}
                assert fit.loglik[at] >= scipy_maximum(name, truth, x) - 1e-6, (setting, x.tolist())
                if fit.status[at] == fm.Status.OK and name not in IRREGULAR:
                    fitted = ORACLES[name].scipy(**truth.parameters | values)
                    assert fit.loglik[at] == pytest.approx(scipy_log_density(fitted, x).sum(), abs=1e-6)


def test_counts_too_large_for_their_log_factorials_are_refused():
    with pytest.raises(ValueError, match=r"data\[1\].*only up to 1e\+10"):
        fm.fit(fm.negative_binomial, [5e9, 2e11, 8e10])
