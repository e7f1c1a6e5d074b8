"""The files that show one fixture layout, or the set-up that all layouts share."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surrofem.core.errors import blame
from surrofem.core.files import check_replaceable, discard, output
from surrofem.fem.answers.assessment import Assessment
from surrofem.fem.calculix import calculix_deck
from surrofem.fem.solution import Solution
from surrofem.fem.spec.loading import loading_at
from surrofem.fem.vtu import write_vtu_series
from surrofem.report.findings import Findings
from surrofem.report.fixture_figures import layout_figure, setup_figure
from surrofem.report.solution_figures import deformed_figure
from surrofem.report.style import save_figure

if TYPE_CHECKING:
    from surrofem.study.study import Study

SHEET = "sheet.html"


def write_setup(study: "Study", folder: Path, force: bool) -> list[Path]:
    """Draw the part with every factor mid-range, and the range of each contact's position."""
    space, simulator = study.space, study.fixture
    with blame(study.file.path):
        middle = space.from_unit(np.full((1, len(space)), 0.5))
        layout = simulator.layout({name: middle[name][0] for name in space})
    corners = space.from_unit(np.random.default_rng(0).integers(0, 2, (1024, len(space))).astype(float))
    at = loading_at(simulator.spec, corners, len(corners)).at
    ranges = {
        contact.name: (at[:, i].min(axis=0), at[:, i].max(axis=0)) for i, contact in enumerate(simulator.spec.contacts)
    }
    save_figure(setup_figure(layout, ranges), folder / "setup.png", force)
    return [folder / "setup.png"]


def findings_of(study: "Study", solution: Solution, assessment: Assessment | None) -> Findings:
    title = study.file.title or study.name
    return Findings(title, study.space, study.fixture.responses, "", solution=solution, assessment=assessment)


def write_solution(solution: Solution, folder: Path, force: bool) -> list[Path]:
    """The layout's picture and, if it is valid, its deformed shape, its states for ParaView and a CalculiX deck."""
    picture, deformed, deck = paths = [folder / name for name in ("layout.png", "deformed.png", "layout.inp")]
    for path in paths:
        check_replaceable(path, force)
    for earlier in (*paths, *folder.glob("state-*.vtu"), folder / "states.pvd", folder / SHEET):
        discard(earlier)
    save_figure(layout_figure(solution.layout), picture, force)
    if solution.reason:
        return [picture]
    save_figure(deformed_figure(solution), deformed, force)
    with output(deck, force) as scratch:
        scratch.write_text(calculix_deck(solution.layout), encoding="utf-8")
    return [*paths, write_vtu_series(solution, folder, force)]
