"""Which route a search takes, and how many runs it gets, by what the simulator's runs cost."""

from surrofem.core.factors import Space
from surrofem.core.protocols import Cost
from surrofem.optimize.pareto import planned_front
from surrofem.optimize.search import planned_evaluations
from surrofem.optimize.spec import OptimizeSpec

CONFIRMATIONS = 10  # solver runs for a given model's optimum, unless there is a budget
DIRECT_SHARE = 0.03  # of a full direct search: from this budget up, a cheap solver is searched directly
SAMPLES_PER_RUN = 16  # so many samples of scatter are allowed for each run of a full search
LEAST_RUNS_PER_FACTOR = 500


def is_cheap(cost: Cost, goal: OptimizeSpec) -> bool:
    return cost.cheap if goal.cheap is None else goal.cheap


def choose_route(cost: Cost, space: Space, goal: OptimizeSpec, given_model: bool) -> tuple[str, int | None]:
    """The route's name, and the runs left for it; None for no limit."""
    cheap, pareto = is_cheap(cost, goal), goal.combine == "pareto"
    usual = 10 + 7 * len(space)  # runs of a solver that is not cheap
    left = None if goal.budget is None else goal.budget - (goal.baseline is not None)
    if given_model:
        return "confirmed", left or (usual if pareto else CONFIRMATIONS)
    full = planned_front(space, goal) if pareto else planned_evaluations(space)
    ample = max(DIRECT_SHARE * full, min(full, 4 * usual))
    if cheap and (left is None or left >= ample or goal.method != "auto"):
        return "direct", left
    if goal.method != "auto":
        return "direct", left or usual
    # Fitting costs more than a cheap solver's runs, and gains little beyond twice the usual number.
    return "adaptive", min(left or usual, 2 * usual) if cheap else left or usual


def effort(cost: Cost, space: Space, full: int) -> int | None:
    """The runs of a search without a budget, if fewer than `full` because each is made of many samples."""
    runs = max(full * SAMPLES_PER_RUN // cost.samples, LEAST_RUNS_PER_FACTOR * len(space))
    return runs if runs < full else None
