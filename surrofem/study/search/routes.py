"""Which route a search takes, and how many runs it gets, by what the simulator's runs cost."""

from collections.abc import Collection

from surrofem.core.factors import Space
from surrofem.core.protocols import Cost
from surrofem.optimize.pareto import planned_front
from surrofem.optimize.search import planned_evaluations
from surrofem.optimize.spec import OptimizeSpec

CONFIRMATIONS = 10  # solver runs for a given model's optimum, unless there is a budget
LEAST_RUNS_PER_FACTOR = 500  # of a direct search without a budget
PATIENCE_S = 10  # a direct search without a budget is cut to about this, down to its least runs
FITTING_S = 0.5  # what an adaptive search spends on its models for each run
WORTH_SKIPPING_S = 2
DEAR_SAMPLES_S = 1e-3  # for one layout


def is_cheap(cost: Cost, goal: OptimizeSpec) -> bool:
    return cost.cheap if goal.cheap is None else goal.cheap


def choose_route(cost: Cost, space: Space, goal: OptimizeSpec, given_model: bool) -> tuple[str, int | None]:
    """The route's name, and the runs left for it; None for no limit."""
    cheap, pareto = is_cheap(cost, goal), goal.combine == "pareto"
    usual = 10 + 7 * len(space)  # runs of a solver that is not cheap
    left = None if goal.budget is None else goal.budget - (goal.baseline is not None)
    if given_model:
        return "confirmed", left or (usual if pareto else CONFIRMATIONS)
    if goal.method != "auto":
        return "direct", left if cheap else left or usual
    if not cheap:
        return "adaptive", left or usual
    # Fitting gains little beyond twice the usual runs, and a direct search finds little in under four times as many.
    full, few = _full(space, goal), min(left or 2 * usual, 2 * usual)
    runs, seconds = min(full, left or effort(cost, space, goal, full) or full), cost.seconds(goal.names)
    quicker = goal.cheap or runs * seconds <= few * (FITTING_S + cost.seconds(cost.dear))
    return ("direct", left) if runs >= min(full, 4 * usual) and quicker else ("adaptive", few)


def effort(cost: Cost, space: Space, goal: OptimizeSpec, full: int) -> int | None:
    """The runs of a direct search without a budget, if `full` would take too long."""
    runs = max(int(PATIENCE_S / max(cost.seconds(goal.names), 1e-12)), LEAST_RUNS_PER_FACTOR * len(space))
    return runs if runs < full else None


def worth_skipping(cost: Cost, space: Space, goal: OptimizeSpec) -> bool:
    """Whether a direct search gains much by leaving out the responses that its goal does not name."""
    full = _full(space, goal)
    runs = min(full, goal.budget or effort(cost, space, goal, full) or full)
    return runs * (cost.seconds(cost.dear) - cost.seconds(goal.names)) > WORTH_SKIPPING_S


def worth_sparing_samples(cost: Cost, probabilities: Collection[str], goal: OptimizeSpec) -> bool:
    """Whether probabilities are dear and only constrained, so that a layout that cannot win needs none."""
    chances = set(probabilities)
    if goal.combine == "pareto" or not chances & goal.names or chances & goal.objective.names:
        return False
    return cost.seconds(chances) - cost.seconds(()) > DEAR_SAMPLES_S


def _full(space: Space, goal: OptimizeSpec) -> int:
    return planned_front(space, goal) if goal.combine == "pareto" else planned_evaluations(space)
