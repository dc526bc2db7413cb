"""Prints how throughput grows with threads, up to the cores at hand: `python -m benches.threads`."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import fastmle as fm
from benches.cases import data, repeated, study
from benches.timing import rate
from fastmle.models.arguments import workers


def _sines(threads, count):
    """Few, long calls that hold no GIL and touch little memory."""

    def work(_):
        x = np.broadcast_to(np.linspace(0, 9, 512), (count // threads + 1, 512))
        np.sin(x, out=np.lib.stride_tricks.as_strided(np.empty(512), x.shape, (0, 8)))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))


def runners(threads):
    timed, weibull = partial(study, workers=threads), fm.weibull(1.7, 2)
    design = np.random.default_rng(0).standard_normal((200, 5))
    shapes = np.linspace(1, 3, 1000)
    return {
        "the cores' own limit: NumPy's sine, in the cache": partial(_sines, threads),
        "bernoulli, n = 10": timed(fm.bernoulli(0.4), 10),
        "normal, n = 50": timed(fm.normal(1, 2), 50),
        "weibull, n = 50": timed(weibull, 50),
        "weibull, n = 100,000": timed(weibull, 100_000),
        "logistic regression, n = 200, p = 5": timed(fm.logistic_regression(design)(np.full(5, 0.3)), None),
        "weibull, bias_corrected, n = 50": timed(weibull, 50, estimators={"corrected": "bias_corrected"}),
        "gev, lr, n = 50, 10,000 replicates": repeated(partial(timed(fm.gev(0, 1, 0.1), 50, intervals=["lr"]), 10_000)),
        "gamma bootstrap, n = 50, 2,000 x 999": repeated(
            partial(timed(fm.gamma(2.5, 1), 50, intervals=["bootstrap"]), 2000)
        ),
        "weibull, n = 50, 1,000 cells x 1,000": repeated(partial(timed(fm.weibull(shapes, 2), 50), 1000)),
        "gamma, n = 50, 1,000 cells x 1,000": repeated(partial(timed(fm.gamma(shapes, 2), 50), 1000)),
        "weibull fit, 1,000,000 x 50": repeated(
            lambda: fm.fit(fm.weibull, data("weibull", 10**6, 50), workers=threads)
        ),
    }


def main():
    counts = [2**power for power in range(workers(None).bit_length())]
    columns = [runners(each) for each in counts]
    print("| Work |", " | ".join(f"{each} threads" for each in counts[1:]), "|\n|---|" + "--:|" * len(counts[1:]))
    for name in columns[0]:
        one, *more = (rate(each[name], 0.3) for each in columns)
        print(f"| {name} |", " | ".join(f"{each / one:.1f}" for each in more), "|", flush=True)


if __name__ == "__main__":
    main()
