"""Draws a stationary series, with no burn-in: the AR part starts from its own predictors of rising order."""

from fastmle.kernels.jit import Block, kernel
from fastmle.kernels.lanes import sqrt
from fastmle.kernels.linalg import fill
from fastmle.kernels.memory import number
from fastmle.kernels.noise import fill_normal
from fastmle.models.arma.polynomials import GRADIENT, MA, POLYNOMIAL, WORK, orders, predictor, region, set_polynomials
from fastmle.models.gaussian_kernels import data, law_coordinate


@kernel
def draw(b: Block, law: int) -> None:
    p, q = orders(b)
    for j in range(b.k):
        b.theta[j] = law_coordinate(law, j)
    set_polynomials(b)
    ar, ma, early, recent = region(b, POLYNOMIAL), region(b, MA), region(b, GRADIENT), region(b, WORK)
    for t in range(q + 1):
        fill_normal(b, b.x, 1 if t < q else b.rows)
        if t < q:
            early[t] = data(b)[0]
    mean, sigma, spread = b.theta[p + q], sqrt(b.theta[p + q + 1]), number(b, 1.0)
    fill(recent, number(b, 0.0), p + q + 1)
    for t in range(b.n + q):
        if t <= p:
            spread = 1.0 / predictor(b, t)
        latent = spread * (early[t] if t < q else data(b)[t - q])
        for lag in range(1, min(t, p) + 1):
            latent -= ar[lag] * recent[lag - 1]
        value = latent
        for lag in range(1, q + 1):
            value += ma[lag] * recent[lag - 1]
        for at in range(max(p, q)):
            recent[at], latent = latent, recent[at]
        if t >= q:
            data(b)[t - q] = mean + sigma * value
