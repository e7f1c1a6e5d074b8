"""Search methods, handed to the tuning of a model's options."""

from surrofem.core.errors import InputError, suggest
from surrofem.surrogate.spec import SurrogateSpec
from surrofem.surrogate.tuning import Tuner

TUNER_BUDGET = 60


def tuner_of(spec: SurrogateSpec, where: str = "surrogate.tuner") -> Tuner | None:
    """The search that `spec` names, if it names one."""
    if spec.tuner is None:
        return None
    from surrofem.optimize.methods import METHODS
    from surrofem.optimize.search import tuner

    if spec.tuner not in METHODS:
        raise InputError(f"{where}: there is no method '{spec.tuner}'; {suggest(spec.tuner, METHODS)}")
    return tuner(spec.tuner, spec.tuner_budget or TUNER_BUDGET)
