"""A shape's bias is of order 1/n and can be subtracted; Edgeworth's series improves on the normal law."""

import numpy as np
from gallery import BLUE, ORANGE, THEORY, Report, average, column, main, one
from scipy import stats

import fastmle as fm


def run(reps: int = 100_000) -> Report:
    report, sizes = Report(), [10, 20, 40, 100]
    truths = {"Weibull": fm.weibull(shape=2, scale=1), "gamma": fm.gamma(shape=2, rate=1)}
    rival = {"corrected": "bias_corrected"}
    study = fm.simulate(list(truths.values()), sizes, reps, rng=7, targets=["shape"], estimators=rival, keep=True)
    report.pictures["bias_correction"] = study.plot("bias")

    for at, (axes, (name, truth)) in enumerate(zip(report.panels("edgeworth", 2), truths.items(), strict=True)):
        cells = {n: at * len(sizes) + offset for offset, n in enumerate(sizes)}
        for n in (20, 100):
            mle, corrected = (one(study.records(), cell=cells[n], estimator=each) for each in ("mle", "corrected"))
            report.add(f"{name}, n = {n}: n bias", column(mle, "bias", n), limit=n * truth.first_order_bias(n)["shape"])
            report.add(f"{name}, n = {n}: n bias, corrected", column(corrected, "bias", n), limit=0)

        n = 100
        z = (study.replicates(cells[n]).estimate["shape"] - 2) / truth.delta("shape", n).se
        for point in (-2, 0, 2):
            label, share = f"{name}, n = {n}: P(z <= {point})", average(z <= point)
            report.add(f"{label}, against normal", share, limit=stats.norm.cdf(point))
            report.add(f"{label}, against Edgeworth", share, limit=truth.edgeworth_cdf("shape", n, point))

        grid = np.linspace(-4, 4, 81)
        normal = stats.norm.cdf(grid)
        axes.axhline(0, **THEORY, label="normal")
        axes.plot(grid, truth.edgeworth_cdf("shape", n, grid) - normal, color=ORANGE, label="Edgeworth")
        axes.plot(grid, stats.ecdf(z).cdf.evaluate(grid) - normal, ".", color=BLUE, markersize=3, label="simulated")
        axes.set(title=f"Shape of a {name}, n = {n}", xlabel="z = error / asymptotic se", ylabel="cdf − normal cdf")
    axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return report


if __name__ == "__main__":
    main(run, __doc__)
