"""Failure probabilities of five standard problems, beside AK-MCS (Echard, Gayton and Lemaire, 2011)."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from benchmarks.page import table, verdict
from surrofem.optimize.risk.estimating import refine

SEEDS, PEER_SEEDS, PEER_MOST = 10, 2, 200


def four_branch(u):
    along, across = (u[:, 0] + u[:, 1]) / np.sqrt(2), u[:, 0] - u[:, 1]
    return np.minimum(3 + 0.1 * across**2 - abs(along), 6 / np.sqrt(2) - abs(across))


def oscillator(u):
    mass, c1, c2, r, force, time = ([1, 1, 0.1, 0.5, 1, 1] + u * [0.05, 0.1, 0.01, 0.05, 0.2, 0.2]).T
    return 3 * r - abs(2 * force / (c1 + c2) * np.sin(np.sqrt((c1 + c2) / mass) * time / 2))


def cantilever(u):
    load, depth = ([1e-3, 250] + u * [2e-4, 37.5]).T
    return 6000 / 325 - 1.5 * load * 6000**4 / 2.6e4 / np.maximum(depth, 1) ** 3


def convex(u):
    return 4 - (u[:, 0] + u[:, 1]) / np.sqrt(2) + 0.1 * (u[:, 0] - u[:, 1]) ** 2


def lognormal_sum(u):
    spread = np.sqrt(np.log(1.04))
    return 8 + 0.6 * np.sqrt(8) - np.exp(spread * u - spread**2 / 2).sum(axis=1)


PROBLEMS = {
    "Four branches": (four_branch, 2),
    "Cantilever": (cantilever, 2),
    "Convex limit": (convex, 2),
    "Oscillator": (oscillator, 6),
    "Sum of lognormals": (lognormal_sum, 8),
}


def truth(margin, size):
    """By quadrature over the plane, or from four million plain samples."""
    if size == 2:
        edges = np.linspace(-7, 7, 1501)
        at, mass = (edges[1:] + edges[:-1]) / 2, np.diff(ndtr(edges))
        turned = np.stack(np.meshgrid(at, at), axis=-1).reshape(-1, 2) @ [[0.96, 0.28], [-0.28, 0.96]]
        return np.outer(mass, mass).ravel() @ (margin(turned) < 0)
    rng = np.random.default_rng(1)
    return np.mean([np.mean(margin(rng.standard_normal((100_000, size))) < 0) for _ in range(40)])


def ak_mcs(margin, size, chance, seed):
    """Ordinary Kriging with a Gaussian kernel, 12 first runs, then the least U until it is 2 everywhere.

    The population has 400 failures, for the published 5 % of scatter. Only the 10,000 outermost and a weighted
    10,000 of the rest are predicted. It goes on while it predicts no failure at all, where the published rule may stop.
    """
    rng = np.random.default_rng(seed)
    pool = rng.standard_normal((max(20_000, int(400 / chance)), size), dtype=np.float32)
    points, total = pool[:12].astype(float), len(pool)
    order = np.argpartition(-np.vecdot(pool, pool), 10_000)
    pool = pool[np.r_[order[:10_000], rng.choice(order[10_000:], 10_000, replace=False)]].astype(float)
    weights, lengths = np.repeat([1, (total - 10_000) / 10_000], 10_000) / total, np.full(size, 1.0)

    def kernel(a, b, lengths):
        return np.exp(-cdist(a / np.exp(lengths), b / np.exp(lengths), "sqeuclidean") / 2)

    def fitted(lengths):
        factor = np.linalg.cholesky(kernel(points, points, lengths) + 1e-9 * np.eye(len(points)))
        ones, white = solve_triangular(factor, np.c_[np.ones(len(points)), values], lower=True).T
        rest = white - (mean := ones @ white / (ones @ ones)) * ones
        return len(rest) / 2 * np.log(rest @ rest) + np.log(factor.diagonal()).sum(), factor, ones, mean, rest

    while True:
        values = margin(points)
        if len(points) < 30 or len(points) % 5 == 0:
            lengths = minimize(lambda at: fitted(at)[0], lengths, bounds=[(-1, 5)] * size, options={"maxiter": 10}).x
        _, factor, ones, mean, rest = fitted(lengths)
        cross = kernel(pool, points, lengths) @ np.linalg.inv(factor).T
        left = np.maximum(1 - np.vecdot(cross, cross), 1e-12) + (1 - cross @ ones) ** 2 / (ones @ ones)
        predicted = mean + cross @ rest
        sureness = abs(predicted) / np.sqrt(left * (rest @ rest) / len(rest))
        sureness[cdist(pool[:, :1], points[:, :1]).min(axis=1) == 0] = np.inf
        if (sureness.min() >= 2 and (predicted < 0).any()) or len(points) >= PEER_MOST:
            return weights @ (predicted < 0), len(points)
        points = np.vstack([points, pool[sureness.argmin()]])


def ours(margin, size, seed):
    def solve(points):
        return margin(points)[:, None], np.zeros(len(points))

    return refine(solve, size, 60 + 15 * size, np.random.default_rng(seed))


@threadpool_limits.wrap(1)
def run() -> str:
    rows = []
    for name, (margin, size) in PROBLEMS.items():
        chance = truth(margin, size)
        found = [ours(margin, size, seed) for seed in range(SEEDS)]
        peer, peer_runs = np.array([ak_mcs(margin, size, chance, seed) for seed in range(PEER_SEEDS)]).T
        errors = [abs(one.probability / chance - 1) for one in found]
        runs, held = np.mean([one.runs for one in found]), sum(one.low <= chance <= one.high for one in found)
        rows.append(
            [
                f"{name} ({size})",
                f"{chance:.2e}",
                verdict(f"{100 * np.median(errors):.1f} %, at worst {100 * max(errors):.1f} %", max(errors) <= 0.1),
                verdict(f"{held} of {SEEDS}", held >= 0.9 * SEEDS),
                verdict(f"{runs:.0f}", runs <= peer_runs.mean() / 2),
                f"{peer_runs.mean():.0f}",
                f"{100 * np.mean(abs(peer / chance - 1)):.0f} %",
            ]
        )
    header = ["Problem (inputs)", "Truth", "Error", "Interval holds it", "Runs", "AK-MCS runs", "AK-MCS error"]
    return (
        f"## Risk\n\n`risk` with its defaults for a slow solver, over {SEEDS} seeds. The targets are an error within "
        "10 %, an interval that holds the truth 9 times in 10, and half the runs of AK-MCS. AK-MCS has "
        f"{PEER_SEEDS} seeds, and a population with about 400 failures, of which it predicts 20,000 points.\n\n"
        + table(header, rows)
    )
