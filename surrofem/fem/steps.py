"""The same fixture with other numbers of load steps."""

from collections.abc import Mapping

from surrofem.core.expression import Expression
from surrofem.fem.spec.cuts import LEAST_STEPS
from surrofem.fem.spec.fixture import FixtureSpec


def with_steps(spec: FixtureSpec, steps: Mapping[int, int | str]) -> FixtureSpec:
    """`steps` is by the cut's number, from 0."""
    cuts = [
        cut.model_copy(update={"steps": Expression(steps[number])}) if number in steps else cut
        for number, cut in enumerate(spec.cuts)
    ]
    return spec.model_copy(update={"cuts": tuple(cuts)})


def with_twice_the_steps(spec: FixtureSpec) -> FixtureSpec | None:
    """None if no cut can take more steps. A table of forces keeps its own."""
    steps = {
        number: f"2 * ({cut.steps.text if cut.steps else LEAST_STEPS})"
        for number, cut in enumerate(spec.cuts)
        if not cut.forces
    }
    return with_steps(spec, steps) if steps else None
