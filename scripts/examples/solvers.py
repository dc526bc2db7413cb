"""Newton's method needs fewer passes than scoring or BFGS; a Cauchy likelihood has false maxima at every n."""

import numpy as np
from gallery import BLUE, ORANGE, Report, average, main
from scipy import optimize

import fastmle as fm

STANDARD = fm.cauchy.fix(scale=1)(loc=0)


def bfgs(x: np.ndarray, start: dict[str, float]) -> optimize.OptimizeResult:
    """Fits a Weibull in the logarithms of its parameters, as fastmle does."""

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        law = fm.weibull(*np.exp(logs))
        return -law.logpdf(x).mean(), -law.score(x) * np.exp(logs) / len(x)

    return optimize.minimize(loss, np.log(list(start.values())), jac=True, method="BFGS", options={"gtol": 1e-7})


def passes(report: Report, reps: int) -> None:
    x, start = fm.weibull(shape=2, scale=3).sample((reps, 50), rng=12), {"shape": 1.5, "scale": 2.5}
    newton, scoring = (fm.fit(fm.weibull, x, method=method, start=start) for method in ("newton", "scoring"))
    results = [bfgs(each, start) for each in x]
    # `iterations` leaves out the first pass, which SciPy counts.
    report.add("Weibull, n = 50: passes of Newton", average(newton.iterations + 1))
    report.add("Weibull, n = 50: passes of scoring", average(scoring.iterations + 1))
    report.add("Weibull, n = 50: passes of BFGS", average([each.nfev for each in results]))
    for name, shapes in [("scoring", scoring.estimate["shape"]), ("BFGS", np.exp([each.x[0] for each in results]))]:
        report.add(f"largest gap in shape, {name} to Newton", (abs(shapes - newton.estimate["shape"]).max(), 0))


def local_maxima(x: np.ndarray) -> np.ndarray:
    """Where the score falls through zero. The likelihood is concave only within 1 of an observation."""
    grid = np.unique(np.round(x[:, None] * 50) + np.arange(-51, 52)) / 50
    rising = STANDARD.score(x - grid[:, None])[:, 0] > 0
    return grid[:-1][rising[:-1] & ~rising[1:]] + 0.01


def cauchy_roots(report: Report, reps: int) -> None:
    for n in (20, 5):
        x = STANDARD.sample((reps, n), rng=12)
        fits, maxima = fm.fit(STANDARD.family, x), [local_maxima(each) for each in x]
        false = np.array([len(each) - 1 for each in maxima])
        heights = [STANDARD.logpdf(each - peaks[:, None]).sum(1) for each, peaks in zip(x, maxima, strict=True)]
        # The count tends to a Poisson of mean 1 / pi.
        report.add(f"Cauchy, n = {n}: false maxima", average(false), limit=1 / np.pi)
        report.add(f"Cauchy, n = {n}: share with none", average(false == 0), limit=np.exp(-1 / np.pi))
        highest = fits.loglik >= np.array([each.max() for each in heights]) - 1e-9
        report.add(f"Cauchy, n = {n}: fit is the highest maximum", average(highest), exact=1)

    at = np.argmax(np.where(np.ptp(x, axis=1) < 25, false, -1))  # many maxima, close enough to draw
    grid = np.linspace(x[at].min() - 3, x[at].max() + 3, 500)
    (axes,) = report.panels("cauchy_roots")
    axes.plot(grid, STANDARD.logpdf(x[at] - grid[:, None]).sum(1), color=BLUE)
    axes.plot(maxima[at], heights[at], "o", color=BLUE, markerfacecolor="white", markersize=4, label="local maxima")
    axes.plot(fits.estimate["loc"][at], fits.loglik[at], "o", color=ORANGE, markersize=5, label="MLE")
    axes.plot(x[at], np.full(n, 0.02), "k|", transform=axes.get_xaxis_transform(), label="observations")
    axes.set(title=f"Cauchy with scale 1, n = {n}", xlabel="Location", ylabel="Log-likelihood")
    axes.figure.legend(loc="outside lower center", ncols=3)


def run(reps: int = 2_000) -> Report:
    report = Report()
    passes(report, max(reps // 20, 2))  # SciPy takes one sample at a time
    cauchy_roots(report, reps)
    return report


if __name__ == "__main__":
    main(run, __doc__)
