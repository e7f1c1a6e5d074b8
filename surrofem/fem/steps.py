"""The same fixture with other numbers of load steps."""

from collections.abc import Mapping
from typing import Any

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.geometry import LEAST_STEPS


def with_steps(spec: FixtureSpec, steps: Mapping[int, int | str]) -> FixtureSpec:
    """`steps` is by the cut's number, from 0."""
    cuts = [
        cut.model_copy(update={"steps": Expression(steps[number])}) if number in steps else cut
        for number, cut in enumerate(spec.cuts)
    ]
    return spec.model_copy(update={"cuts": tuple(cuts)})


def with_twice_the_steps(simulator: FixtureSimulator, values: Mapping[str, Any]) -> FixtureSimulator | None:
    """None if no cut can take more steps in the layout `values`. A table of forces keeps its own."""
    steps = {
        number: f"2 * ({cut.steps.text if cut.steps else LEAST_STEPS})"
        for number, cut in enumerate(simulator.spec.cuts)
        if not cut.forces
    }
    if not steps:
        return None
    finer = FixtureSimulator(with_steps(simulator.spec, steps))
    try:
        finer.solver(values)
    except InputError:
        return None
    return finer
