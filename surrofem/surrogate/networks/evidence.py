"""Weight decay chosen from the data, by MacKay's evidence framework (Bayesian regularisation)."""

import numpy as np

from surrofem.surrogate.networks.objective import Loss

FIRST_DECAY = 0.01
_LEAST, _MOST = 1e-8, 100.0
_NUMBERS, _ERRORS = 4_000_000, 1000  # the largest Jacobian to look at, and its most rows


def reweigh(objective: Loss, weights: np.ndarray) -> tuple[float, float]:
    """The next decay, and minus twice the log evidence for these weights, up to a constant.

    The best decay is the noise's variance over the weights' variance. Each is estimated with the degrees of freedom
    that the fit leaves it, which the network's linearisation gives.
    """
    total, outputs = objective.targets.size, objective.targets.shape[1]
    rows = max(1, min(_NUMBERS // len(weights), _ERRORS) // outputs)
    jacobian, errors = map(np.concatenate, zip(*objective.linearised(weights, rows), strict=True))
    gram = jacobian @ jacobian.T if len(jacobian) < len(weights) else jacobian.T @ jacobian
    if not np.isfinite(gram).all():
        return objective.decay, np.inf
    scale, decay, tiny = total / len(errors), objective.decay, np.finfo(float).tiny
    curvatures = np.linalg.eigvalsh(gram).clip(0) * scale
    used = (curvatures / (curvatures + decay)).sum()
    misfit, penalty = scale * (errors @ errors), objective.penalty(weights)
    best = misfit / max(total - used, 1e-6) * used * decay / (penalty + tiny)
    surprise = total * np.log(misfit + penalty + tiny) + np.log1p(curvatures / decay).sum()
    # It rises slowly: the errors of a half-trained network look like noise, and strong decay kills neurons for good.
    return float(np.clip(best, max(decay / 10, _LEAST), min(decay * 3, _MOST))), float(surprise)
