"""The search methods by name."""

from collections.abc import Callable

from surrofem.optimize.evolution import DifferentialEvolution
from surrofem.optimize.method import Method, Setup, Uniform
from surrofem.optimize.methods.boa import Butterflies
from surrofem.optimize.methods.ga import Genetic
from surrofem.optimize.methods.gwo import GreyWolves
from surrofem.optimize.methods.pso import ParticleSwarm
from surrofem.optimize.methods.woa import Whales

# These run until the budget is spent. `auto` and `grid` decide their own length from the space.
OPEN_ENDED: dict[str, Callable[[Setup], Method]] = {
    "ga": Genetic,
    "pso": ParticleSwarm,
    "gwo": GreyWolves,
    "boa": Butterflies,
    "woa": Whales,
    "de": lambda setup: DifferentialEvolution(setup.factors, 1, setup.size, setup.rng),
    "random": Uniform,
}
METHODS = ("auto", *OPEN_ENDED, "grid")
