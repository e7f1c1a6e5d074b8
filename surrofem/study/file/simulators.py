"""The kinds of `[simulator]`. Once one is made, the rest of the study knows it only by the `Simulator` protocol."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

from surrofem.campaign.external.spec import CommandSpec, PythonSpec
from surrofem.core.errors import InputError, suggest
from surrofem.core.factors import Space
from surrofem.core.names import RESERVED, fold
from surrofem.core.protocols import Simulator
from surrofem.core.responses import Response
from surrofem.core.schema import parse
from surrofem.fem.spec.fixture import FixtureSpec

SimulatorSpec: TypeAlias = FixtureSpec | CommandSpec | PythonSpec
SIMULATORS: dict[str, type[SimulatorSpec]] = {"fixture": FixtureSpec, "command": CommandSpec, "python": PythonSpec}


def parse_simulator(keys: dict[str, Any], space: Space, folder: Path) -> SimulatorSpec:
    kind = str(keys.get("kind", ""))
    if kind not in SIMULATORS:
        cause = f"there is no kind '{kind}'" if kind else "this is required"
        raise InputError(f"simulator.kind: {cause}; {suggest(kind, SIMULATORS)}")
    return parse(SIMULATORS[kind], keys, "simulator", space.numeric, folder)


def declares_all(spec: SimulatorSpec | None) -> TypeGuard[FixtureSpec]:
    """Whether the section alone names every response."""
    return isinstance(spec, FixtureSpec)


def responses_of(declared: dict[str, Response], simulator: SimulatorSpec | None, space: Space) -> dict[str, Response]:
    responses = dict(declared)
    if declares_all(simulator):
        for name in declared:
            if name not in simulator.responses:
                raise InputError(
                    f"responses.{name}: the fixture solver has no such response; {suggest(name, simulator.responses)}"
                )
        responses = {
            name: declared.get(name, Response()).model_copy(update={"unit": unit})
            for name, unit in simulator.responses.items()
        }
    for name in responses:
        if responses[name].reduction and not isinstance(simulator, CommandSpec | PythonSpec):
            raise InputError(f"responses.{name}: only a command or python simulator has lists to take extremes of.")
        if fold(name) in (*map(fold, space), *RESERVED):
            raise InputError(f"responses.{name}: a factor or one of surrofem's own columns has this name already.")
    return responses


def make_simulator(
    spec: SimulatorSpec, folder: Path, space: Space, responses: Mapping[str, Response], in_goal: set[str]
) -> Simulator:
    """`folder` holds the study file, and `in_goal` are the names that its objective and constraints use."""
    if isinstance(spec, FixtureSpec):
        from surrofem.fem.defaults import settled_simulator
        from surrofem.fem.spec.plausible import balance_notes, check_used

        check_used(spec, space, in_goal)
        simulator = settled_simulator(spec, space)
        simulator.notes = (*balance_notes(spec, space), *simulator.notes)
        return simulator
    from surrofem.campaign.external.simulator import ExternalSimulator
    from surrofem.campaign.folders import FolderSimulator

    units = {name: response.unit for name, response in responses.items()}
    reductions = {name: one.reduction for name, one in responses.items() if one.reduction}
    external = ExternalSimulator(spec, folder, list(space), [name for name in units if name not in reductions])
    return FolderSimulator(external, units, [name for name, factor in space.items() if factor.whole], reductions)
