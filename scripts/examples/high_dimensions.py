"""At p/n = 0.2 the logistic MLE is inflated and its intervals and tests fail; fm.highdim mends them."""

import numpy as np
from gallery import BLUE, ORANGE, THEORY, Report, average, main
from scipy import stats

import fastmle as fm


def run(reps: int = 1000, n: int = 1000) -> Report:
    report, p, gamma = Report(), n // 5, np.sqrt(5)
    beta = np.repeat([gamma / np.sqrt(p / 2), 0], p // 2)
    null, limit = beta == 0, fm.highdim.state_evolution(p / n, gamma)
    fits = fm.simulate(fm.logistic_regression(fm.gaussian_design(p))(beta), n, reps, rng=11, keep=True).replicates()
    adjusted, estimates = fm.highdim.adjust(fits), fits.estimate["beta"]

    # Coefficients of one replicate are dependent, so each replicate gives one value to each average.
    report.add("inflation of the MLE", average(estimates @ beta / (beta @ beta)), limit=limit.alpha)
    report.add("n var of a null estimate", average(n * (estimates[:, null] ** 2).mean(1)), limit=limit.sigma**2)
    report.add("gamma, estimated by SLOE", average(adjusted.gamma), limit=gamma)
    classical, mended = (each.test({f"beta[{p - 1}]": 0}) for each in (fits, adjusted))
    report.add("mean LR statistic of a null", average(classical.statistic), limit=limit.lr_factor)
    size = stats.chi2.sf(stats.chi2.ppf(0.95, 1) / limit.lr_factor, 1)
    report.add("size of the classical LR test", average(classical.pvalue < 0.05), limit=size)
    report.add("size of the adjusted LR test", average(mended.pvalue < 0.05), limit=0.05)
    for name, result, theory in [("classical", fits, {}), ("adjusted", adjusted, {"limit": 0.95})]:
        low, high = result.confidence_interval("beta")
        report.add(f"coverage of {name} 95% intervals", average(((low <= beta) & (beta <= high)).mean(1)), **theory)

    sample, tests = report.panels("high_dimensions", 2)
    sample.plot(estimates[0], ".", color=BLUE, markersize=2.5, label="MLE")
    sample.plot(beta, **THEORY, label="truth")
    sample.plot(limit.alpha * beta, color=ORANGE, label=f"{limit.alpha:.2f} × truth")
    sample.set(title=f"One sample, n = {n}, p = {p}", xlabel="Coefficient", ylabel="Value", ymargin=0.2)
    sample.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.5)
    wald = 2 * stats.norm.sf(abs(estimates / fits.se["beta"]))
    for name, pvalues, colour in [("classical", wald, ORANGE), ("adjusted", adjusted.pvalue["beta"], BLUE)]:
        tests.stairs(*np.histogram(pvalues[:, null], 20, (0, 1), density=True), baseline=None, color=colour, label=name)
    tests.axhline(1, **THEORY, label="uniform")
    tests.set(title="Null coefficients", xlabel="Wald p-value", ylabel="Density", ylim=(0, None))
    tests.legend()
    return report


if __name__ == "__main__":
    main(run, __doc__)
