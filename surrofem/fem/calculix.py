"""A layout as a CalculiX deck, and the results that CalculiX prints for it. The deck is in mm, N and MPa."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from surrofem.core.errors import InputError
from surrofem.fem.contact import problems
from surrofem.fem.contact.margins import margins
from surrofem.fem.elastic.elasticity import rigid_motions
from surrofem.fem.solution import Layout

_RIGID = 1e12  # a rigid locator's spring, in units of Young's modulus x thickness
_NEGLIGIBLE = 1e-12  # of a coefficient in an equation
_BLOCK = re.compile(r"^ *(displacements|forces) \(.*$", re.MULTILINE)


@dataclass(frozen=True)
class CalculixResult:
    """What CalculiX computed, to the seven digits that it prints."""

    responses: dict[str, float]
    normal: np.ndarray  # (states, contacts), N; positive in compression
    shear: np.ndarray  # (states, contacts), N on the part, along the inward normal turned clockwise
    displacements: np.ndarray  # (states, nodes, 2), um; 0 at dead nodes


def calculix_deck(layout: Layout, frd: bool = True) -> str:
    """The text of an .inp file with one linear step per state. Raises if the layout is invalid.

    Node n and cell n of the mesh are numbered n + 1. Displacements and reactions go to the .dat file, and with `frd`,
    displacements and stresses also go to the .frd file, for viewers.
    """
    pads = _pad_loads(layout)
    springs = pads[:, : layout.model.channels.supports]
    lines = [*_part(layout), *_springs(layout), *_equations(layout, springs), *_steps(layout, pads, frd)]
    return "\n".join(lines) + "\n"


def read_calculix(layout: Layout, dat: str) -> CalculixResult:
    """The results in the text of the .dat file that CalculiX wrote for this layout's deck."""
    model, channels = layout.model, layout.model.channels
    states, nodes = len(model.states), len(model.mesh.nodes)
    # Fortran drops the E of an exponent with three digits.
    blocks = [re.sub(r"-(\d{3})\b", r"E-\1", text).split() for text in _BLOCK.split(dat)[2::2]]
    if [len(block) for block in blocks] != [4 * nodes, 4 * channels.supports] * states:
        raise InputError(f"the .dat file does not hold this layout's {states} steps; see CalculiX's own messages.")
    moved, pushed = (np.array(blocks[kind::2], dtype=float).reshape(states, -1, 4) for kind in (0, 1))
    live = np.array([model.mesh.live_nodes(model.machining.live(state.stage)) for state in model.states])
    displacements = 1000 * moved[:, :, 1:3] * live[:, :, None]
    normal, shear = channels.totals(np.hstack([pushed[:, :, 1], layout.loading.clamp_force.repeat(states, axis=0)]))
    surface = [
        abs(field[state.front.surface_node] @ state.front.across)
        for field, state in zip(displacements, model.states, strict=True)
        if state.front is not None
    ]
    extremes = {
        "max_deformation_um": np.linalg.norm(displacements, axis=2).max(),
        "surface_error_um": max(surface, default=0),
    }
    extremes |= {name: one.min() for name, one in margins(channels, normal, shear, layout.loading.friction[0]).items()}
    responses = {name: float(value) for name, value in extremes.items()}
    return CalculixResult(responses, normal, shear, displacements)


def _pad_loads(layout: Layout) -> sp.csc_array:
    """Each channel's unit force as nodal loads, (unknowns, channels)."""
    model, pads = layout.model, layout.model.pads(layout.loading)
    if pads.problem[0] != problems.OK:
        raise _invalid(layout, pads.problem[0])
    loads = model.track_loads @ pads.as_matrix(model.track_loads.shape[1])
    if np.linalg.matrix_rank(loads[:, : model.channels.on_locators].T @ rigid_motions(model.mesh), tol=1e-9) < 3:
        raise _invalid(layout, problems.FREE)
    return loads


def _invalid(layout: Layout, problem: int) -> InputError:
    return InputError(f"the layout is invalid: {layout.model.describe(problem)}.")


def _part(layout: Layout) -> Iterator[str]:
    mesh, part, nu = layout.model.mesh, layout.spec.part, layout.model.geometry.poisson_ratio
    if nu <= -0.5:
        raise InputError(f"simulator.part.poisson_ratio: a CalculiX deck needs a value above -0.5, not {nu:g}.")
    yield "** A fixture layout from surrofem, in mm, N and MPa: one linear step per state."
    yield "*NODE, NSET=PART"
    yield from (f"{node},{_real(x)},{_real(y)}" for node, (x, y) in enumerate(mesh.nodes.tolist(), 1))
    yield f"*ELEMENT, TYPE={mesh.element.calculix_name}, ELSET=PART"
    yield from (_row([cell, *nodes]) for cell, nodes in enumerate((mesh.cells + 1).tolist(), 1))
    modulus = float(part.youngs_modulus(layout.values))
    yield f"** Plane stress with E = {modulus:g} and v = {nu:g}, as the plane strain that equals it exactly:"
    yield "** E' = E (1 + 2v) / (1 + v)^2 and v' = v / (1 + v). Disregard the stress across the thickness."
    yield from ("*MATERIAL, NAME=PART", "*ELASTIC")
    yield f"{_real(modulus * (1 + 2 * nu) / (1 + nu) ** 2)},{_real(nu / (1 + nu))}"
    yield from ("*SOLID SECTION, ELSET=PART, MATERIAL=PART", _real(float(part.thickness(layout.values))))


def _springs(layout: Layout) -> Iterator[str]:
    """Each contact's springs, from a seat node to a ground node, whose force is the reaction.

    A rigid locator is a very stiff spring, since CalculiX's force at a fixed seat would miss loads under the pad.
    The seat is then an unknown of its own, so the stiffness lands on one diagonal entry and costs no digits.
    A clamp's springs are axial ones, since a linear step overlooks a displaced ground node on a SPRING2 element.
    """
    mesh, loading, channels = layout.model.mesh, layout.loading, layout.model.channels
    yield "** A spring's seat moves, in x, by the mean displacement under its pad: inward for a normal spring, and"
    yield "** along the inward normal turned clockwise for shear. Its force on the part is that in x at its ground."
    for index, compliance in enumerate(loading.compliance[0]):
        seat, ground, name = len(mesh.nodes) + index + 1, _ground(layout, index), f"SPRING{index + 1}"
        kind = "shear" if channels.direction[index] else "normal" if compliance else "normal, rigid"
        yield f"** {json.dumps(layout.spec.contacts[channels.contact[index]].name)[:100]}: {kind}"
        yield from ("*NODE, NSET=SEATS", f"{seat},0.,0.", "*NODE, NSET=GROUND", f"{ground},100.,0.")
        element, directions = ("SPRING2", "1,1") if index < channels.on_locators else ("SPRINGA", "")
        yield from (f"*ELEMENT, TYPE={element}, ELSET={name}", _row([len(mesh.cells) + index + 1, seat, ground]))
        yield from (f"*SPRING, ELSET={name}", directions, _real(1000 / (compliance or loading.scale[0] / _RIGID)))
    yield from ("*BOUNDARY", "SEATS,2,3", "GROUND,2,3")
    yield from (f"{_ground(layout, index)},1,1" for index in range(channels.on_locators))


def _ground(layout: Layout, spring: int) -> int:
    return len(layout.model.mesh.nodes) + layout.model.channels.supports + spring + 1


def _tighten(layout: Layout) -> Iterator[str]:
    """A clamp's springs carry nothing while their ground nodes are free, so CalculiX finds where they come to rest."""
    channels = layout.model.channels
    if springs := range(channels.on_locators, channels.supports):
        yield "** The clamps are tight: their springs' ground nodes stay where the first step left them."
        yield "*BOUNDARY, FIXED"
        yield from (f"{_ground(layout, index)},1,1" for index in springs)


def _equations(layout: Layout, springs: sp.csc_array) -> Iterator[str]:
    """Tie each seat to its pad. CalculiX eliminates an equation's first term, and pads may share nodes,
    so the equations are combined until each first term stands in no other."""
    unknowns, count = np.unique(springs.indices), springs.shape[1]
    weights = springs[unknowns].toarray().T
    rigid = np.flatnonzero(layout.loading.compliance[0] == 0)
    for known, locator in enumerate(rigid.tolist(), 1):
        if np.linalg.matrix_rank(weights[rigid[:known]], tol=1e-9) < known:
            raise _invalid(layout, problems.REDUNDANT + problems.KINDS * locator)
    first = len(unknowns) + np.arange(count)
    first[rigid] = scipy.linalg.qr(weights[rigid], mode="r", pivoting=True)[1][: len(rigid)]
    equations = np.hstack([weights, -np.eye(count)])
    unknowns = np.append(unknowns, springs.shape[0] + 2 * np.arange(count))
    yield "*EQUATION"
    for lead, row in zip(first, np.linalg.solve(equations[:, first], equations), strict=True):
        terms = [lead, *np.setdiff1d(np.flatnonzero(np.abs(row) > _NEGLIGIBLE), first)]
        yield str(len(terms))
        yield from (_term(unknowns[term], row[term]) for term in terms)


def _steps(layout: Layout, pads: sp.csc_array, frd: bool) -> Iterator[str]:
    model, loading = layout.model, layout.loading
    clamping = pads[:, model.channels.supports :] @ loading.clamp_force[0]
    present = model.machining.live(0)
    for number, state in enumerate(model.states):
        yield from (f"** {state.name}", "*STEP", "*STATIC")
        if number == 1:
            yield from _tighten(layout)
        live = model.machining.live(state.stage)
        if len(gone := np.flatnonzero(present & ~live) + 1):
            yield "*MODEL CHANGE, TYPE=ELEMENT, REMOVE"
            yield from (_row(gone[start : start + 10]) for start in range(0, len(gone), 10))
        present, loads = live, clamping.copy()
        if (front := state.front) is not None:
            loads.reshape(-1, 2)[front.nodes] += np.tensordot(layout.cut_force(state), front.loads, 1)
        yield "*CLOAD, OP=NEW"
        yield from (_term(unknown, loads[unknown]) for unknown in np.flatnonzero(loads).tolist())
        yield from ("*NODE PRINT, NSET=PART", "U", "*NODE PRINT, NSET=GROUND", "RF")
        if frd:
            yield from ("*NODE FILE", "U", "*EL FILE", "S")
        yield "*END STEP"


def _term(unknown: int, value: float) -> str:
    return f"{unknown // 2 + 1},{unknown % 2 + 1},{_real(value)}"


def _row(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


def _real(value: float) -> str:
    """CalculiX reads the first 20 characters of a number and silently drops the rest."""
    return f"{value:.12e}"
