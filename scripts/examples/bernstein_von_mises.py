"""A wrong prior washes out: the posterior tends to the normal law about the MLE (Bernstein-von Mises)."""

import numpy as np
from gallery import BLUE, ORANGE, THEORY, Report, average, column, main
from scipy import stats

import fastmle as fm


def run(reps: int = 100_000) -> Report:
    report, p, a, b, sizes = Report(), 0.3, 8, 2, [10, 100, 2000]
    truth, model = fm.bernoulli(p=p), fm.bernoulli.with_prior(p=fm.beta(a=a, b=b))
    # One seed gives both studies the same samples.
    plain, bayes = (fm.simulate(truth, sizes, reps, model=each, rng=9, keep=True) for each in (fm.bernoulli, model))
    for axes, row in zip(report.panels("bernstein_von_mises", 3), bayes.records(), strict=True):
        n, cell = row["n"], row["cell"]
        bias = (n * p + a - 1) / (n + a + b - 2) - p
        gap = (bayes.replicates(cell).estimate["p"] - plain.replicates(cell).estimate["p"]) / truth.delta("p", n).se
        report.add(f"n = {n}: bias of the mode", column(row, "bias"), exact=bias)
        report.add(f"n = {n}: (mode - MLE) / se", average(gap), exact=bias / np.sqrt(p * (1 - p) / n))
        report.add(f"n = {n}: coverage of mode ± 1.96 sd", column(row, "coverage"), limit=0.95)

        x = np.arange(n) < round(n * p)  # a typical sample
        mle, grid = fm.fit(fm.bernoulli, x), np.linspace(0.001, 0.999, 999)
        posterior = np.exp((fit := fm.fit(model, x)).profile("p", grid) - fit.loglik)
        normal = stats.norm(mle.estimate["p"], mle.se["p"])
        axes.plot(grid, stats.beta.pdf(grid, a, b), **THEORY, label=f"prior, beta({a}, {b})")
        axes.plot(grid, posterior / (posterior.sum() * 0.001), color=BLUE, label="posterior")
        axes.plot(grid, normal.pdf(grid), color=ORANGE, label="normal law about the MLE")
        window = np.clip(p + 5 * mle.se["p"] * np.array([-1, 1]), 0, 1)
        axes.set(title=f"{x.sum()} successes in {n}", xlabel="p", ylabel="Density", xlim=window)
    axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return report


if __name__ == "__main__":
    main(run, __doc__)
