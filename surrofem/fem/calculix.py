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
from surrofem.fem.solver import new_solver

_RIGID = 1e12  # a rigid locator's spring, in units of Young's modulus x thickness
_NEGLIGIBLE = 1e-12  # of a coefficient in an equation
_SEAT, _GROUND, _REST, _SHIFT, _JAW = range(5)  # each spring's nodes, and each jaw's
_BLOCK = re.compile(r"^ *(displacements|forces) \(.*$", re.MULTILINE)


@dataclass(frozen=True)
class CalculixResult:
    """What CalculiX computed, to the seven digits that it prints. `responses` has all-stuck margins if no pad moves."""

    responses: dict[str, float]
    normal: np.ndarray  # (states, contacts), N; positive in compression
    shear: np.ndarray  # (states, contacts), N on the part, along the inward normal turned clockwise
    displacements: np.ndarray  # (states, nodes, 2), um; 0 at dead nodes


def calculix_deck(layout: Layout, frd: bool = True) -> str:
    """The text of an .inp file with one linear step per state. Raises if the layout is invalid.

    Node n and cell n of the mesh are numbered n + 1. Displacements and reactions go to the .dat file, and with `frd`,
    displacements and stresses also go to the .frd file, for viewers. Our solver says how far each pad opens or slides,
    and CalculiX finds the forces: an open pad then carries none, and a sliding one its friction.
    """
    pads, movement = _pad_loads(layout), _movement(layout)
    springs, moves = pads[:, : layout.model.channels.supports], np.abs(movement).max(axis=0) > 0
    lines = [*_part(layout), *_springs(layout, moves), *_equations(layout, springs, moves)]
    lines += _steps(layout, pads, movement, frd)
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
    displacements = 1000 * moved[:, :, 1 : 1 + model.mesh.nodes.shape[1]] * live[:, :, None]
    normal, shear = channels.totals(np.hstack([pushed[:, :, 1], layout.loading.clamp_force.repeat(states, axis=0)]))
    surface = [
        np.abs(state.front.gauges @ field[state.front.nodes] @ state.front.across).max()
        for field, state in zip(displacements, model.states, strict=True)
        if state.front is not None
    ]
    extremes = {
        "max_deformation_um": np.linalg.norm(displacements, axis=2).max(),
        "surface_error_um": max(surface, default=0),
    }
    if not _movement(layout).any():
        found = margins(channels, normal, shear, layout.loading.friction[0])
        extremes |= {name: one.min() for name, one in found.items()}
    responses = {name: float(value) for name, value in extremes.items()}
    return CalculixResult(responses, normal, shear, displacements)


def _pad_loads(layout: Layout) -> sp.csc_array:
    """Each channel's unit force as nodal loads, (unknowns, channels)."""
    loads, problem = layout.model.pad_loads(layout.loading)
    if problem[0] != problems.OK:
        raise _invalid(layout, problem[0])
    resultants = loads[:, : layout.model.channels.on_locators].T @ rigid_motions(layout.model.mesh)
    if np.linalg.matrix_rank(resultants, tol=1e-9) < resultants.shape[1]:
        raise _invalid(layout, problems.FREE)
    return loads


def _movement(layout: Layout) -> np.ndarray:
    """Each gap and slide in mm, (states, support channels). A clamp's count from when it is tight."""
    model, channels = layout.model, layout.model.channels
    if channels.determinate:
        return np.zeros((len(model.states), channels.supports))
    solved = new_solver(model).solve(layout.loading, fields=True)
    if solved.problem[0] != problems.OK:
        raise _invalid(layout, solved.problem[0])
    movement = solved.arrays["movement"][0] / 1000
    movement[:, : layout.loading.gap.shape[1]] -= layout.loading.gap[0]
    return movement - movement[0] * (np.arange(channels.supports) >= channels.on_locators)


def _invalid(layout: Layout, problem: int) -> InputError:
    return InputError(f"the layout is invalid: {layout.model.describe(problem)}.")


def _part(layout: Layout) -> Iterator[str]:
    mesh, part, nu = layout.model.mesh, layout.spec.part, layout.model.geometry.poisson_ratio
    if nu <= -0.5 and mesh.dimension == 2:
        raise InputError(f"simulator.part.poisson_ratio: a CalculiX deck needs a value above -0.5, not {nu:g}.")
    yield "** A fixture layout from surrofem, in mm, N and MPa: one linear step per state."
    yield "*NODE, NSET=PART"
    yield from (_row([node, *map(_real, place)]) for node, place in enumerate(mesh.nodes.tolist(), 1))
    yield f"*ELEMENT, TYPE={mesh.element.calculix_name}, ELSET=PART"
    for cell, nodes in enumerate((mesh.cells + 1).tolist(), 1):  # a line holds 16 numbers
        yield _row([cell, *nodes]) if len(nodes) < 16 else f"{_row([cell, *nodes[:15]])},\n{_row(nodes[15:])}"
    modulus = float(part.youngs_modulus(layout.values))
    if mesh.dimension == 3:
        yield from ("*MATERIAL, NAME=PART", "*ELASTIC", f"{_real(modulus)},{_real(nu)}")
        yield "*SOLID SECTION, ELSET=PART, MATERIAL=PART"
        return
    yield f"** Plane stress with E = {modulus:g} and v = {nu:g}, as the plane strain that equals it exactly:"
    yield "** E' = E (1 + 2v) / (1 + v)^2 and v' = v / (1 + v). Disregard the stress across the thickness."
    yield from ("*MATERIAL, NAME=PART", "*ELASTIC")
    yield f"{_real(modulus * (1 + 2 * nu) / (1 + nu) ** 2)},{_real(nu / (1 + nu))}"
    yield from ("*SOLID SECTION, ELSET=PART, MATERIAL=PART", _real(float(part.thickness(layout.values))))


def _springs(layout: Layout, moves: np.ndarray) -> Iterator[str]:
    """Each contact's springs, from a seat node to a ground node, whose force is the reaction.

    A rigid locator is a very stiff spring, since CalculiX's force at a fixed seat would miss loads under the pad.
    The seat is then an unknown of its own, so the stiffness lands on one diagonal entry and costs no digits.
    For the same reason its ground node never moves: the seat is tied to the pad less a rest and a shift, each a node.
    Other springs are axial ones where need be, since a linear step overlooks a displacement imposed on a SPRING2.
    """
    mesh, loading, channels = layout.model.mesh, layout.loading, layout.model.channels
    yield "** A spring's seat moves, in x, by the mean displacement under its pad: inward for a normal spring, and"
    yield "** along the face for shear. Its force on the part is that in x at its ground."
    yield "** The seat's movement leaves out where a clamp came to rest, and the shift by which a pad opens or slides."
    for index, compliance in enumerate(loading.compliance[0]):
        seat, ground, name = _node(layout, _SEAT, index), _node(layout, _GROUND, index), f"SPRING{index + 1}"
        kind = "shear" if channels.direction[index] else "normal" if compliance else "normal, rigid"
        yield f"** {json.dumps(layout.spec.contacts[channels.contact[index]].name)[:100]}: {kind}"
        yield from ("*NODE, NSET=SEATS", f"{seat},0.,0.", "*NODE, NSET=GROUND", f"{ground},100.,0.")
        if index >= channels.on_locators:
            yield from ("*NODE, NSET=RESTS", f"{_node(layout, _REST, index)},0.,0.")
        if moves[index]:
            yield from ("*NODE, NSET=SHIFTS", f"{_node(layout, _SHIFT, index)},0.,0.")
        imposed = moves.any() or channels.supports > channels.on_locators
        element, directions = ("SPRINGA", "") if compliance and imposed else ("SPRING2", "1,1")
        yield from (f"*ELEMENT, TYPE={element}, ELSET={name}", _row([len(mesh.cells) + index + 1, seat, ground]))
        yield from (f"*SPRING, ELSET={name}", directions, _real(1000 / (compliance or loading.scale[0] / _RIGID)))
    for jaw in range(max(channels.jaw, default=0)):
        yield "** A jaw's travel, in x. The seats of its cells move with it, and the clamp's force acts on it."
        yield from ("*NODE, NSET=SEATS", f"{_node(layout, _JAW, jaw)},0.,0.")
    yield from ("*BOUNDARY", "SEATS,2,3", "GROUND,1,3")


def _node(layout: Layout, kind: int, spring: int) -> int:
    return len(layout.model.mesh.nodes) + kind * layout.model.channels.supports + spring + 1


def _tighten(layout: Layout) -> Iterator[str]:
    """A clamp's springs carry nothing while their rests are free, so CalculiX finds where these come to lie."""
    if layout.model.channels.supports > layout.model.channels.on_locators:
        yield "** The clamps are tight: their rests stay where the first step left them."
        yield from ("*BOUNDARY, FIXED", "RESTS,1,1")


def _equations(layout: Layout, springs: sp.csc_array, moves: np.ndarray) -> Iterator[str]:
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
    ties = [(_SEAT, one) for one in range(count)] + [(_SHIFT, one) for one in np.flatnonzero(moves).tolist()]
    ties += [(_REST, one) for one in range(layout.model.channels.on_locators, count)]
    equations = np.hstack([weights, -np.eye(count)[:, [one for _, one in ties]]])
    jaws = np.array(layout.model.channels.jaw[:count], dtype=int)
    for jaw in range(np.abs(jaws).max(initial=0)):
        ties.append((_JAW, jaw))
        equations = np.column_stack([equations, np.sign(jaws) * (np.abs(jaws) == jaw + 1)])
    unknowns = np.append(unknowns, [layout.model.mesh.nodes.shape[1] * (_node(layout, *tie) - 1) for tie in ties])
    yield "*EQUATION"
    for lead, row in zip(first, np.linalg.solve(equations[:, first], equations), strict=True):
        terms = [lead, *np.setdiff1d(np.flatnonzero(np.abs(row) > _NEGLIGIBLE), first)]
        yield str(len(terms))
        yield from (_term(layout, unknowns[term], row[term]) for term in terms)


def _steps(layout: Layout, pads: sp.csc_array, movement: np.ndarray, frd: bool) -> Iterator[str]:
    model, loading = layout.model, layout.loading
    clamping = pads[:, model.channels.supports :] @ loading.clamp_force[0]
    present = model.machining.live(0)
    residual = model.residual_stress.loads(loading.stress[0]) if loading.stress.size else None
    for number, state in enumerate(model.states):
        yield from (f"** {state.name}", "*STEP", "*STATIC")
        if number == 1:
            yield from _tighten(layout)
        if moving := np.flatnonzero(movement.any(axis=0)).tolist():
            yield "*BOUNDARY"
            yield from (f"{_node(layout, _SHIFT, one)},1,1,{_real(movement[number, one])}" for one in moving)
        live = model.machining.live(state.stage)
        if len(gone := np.flatnonzero(present & ~live) + 1):
            yield "*MODEL CHANGE, TYPE=ELEMENT, REMOVE"
            yield from (_row(gone[start : start + 10]) for start in range(0, len(gone), 10))
        present, loads = live, clamping + (0 if residual is None else residual[:, :, state.stage].ravel())
        if (front := state.front) is not None:
            loads.reshape(model.mesh.nodes.shape)[front.nodes] += np.tensordot(layout.cut_force(state), front.loads, 1)
        yield "*CLOAD, OP=NEW"
        yield from (_term(layout, unknown, loads[unknown]) for unknown in np.flatnonzero(loads).tolist())
        for jaw, force in zip(model.channels.jaw[model.channels.supports :], loading.clamp_force[0], strict=False):
            if jaw:
                yield f"{_node(layout, _JAW, jaw - 1)},1,{_real(force)}"
        yield from ("*NODE PRINT, NSET=PART", "U", "*NODE PRINT, NSET=GROUND", "RF")
        if frd:
            yield from ("*NODE FILE", "U", "*EL FILE", "S")
        yield "*END STEP"


def _term(layout: Layout, unknown: int, value: float) -> str:
    node, axis = divmod(unknown, layout.model.mesh.nodes.shape[1])
    return f"{node + 1},{axis + 1},{_real(value)}"


def _row(numbers: Iterable[int | str]) -> str:
    return ",".join(map(str, numbers))


def _real(value: float) -> str:
    """CalculiX reads the first 20 characters of a number and silently drops the rest."""
    return f"{value:.12e}"
