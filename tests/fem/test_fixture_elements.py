"""Gaps, pads on arcs, pins, V-blocks and flats, against statics and CalculiX."""

import re
import sys

import numpy as np
import pytest

from benchmarks.measure import measure_command
from surrofem.core.errors import InputError
from surrofem.fem.answers.convergence import mesh_and_cell_error, mesh_error
from surrofem.fem.calculix import _part, calculix_deck, read_calculix
from surrofem.report.drawing.symbols import seats_of
from tests.fem.solids import solid, solved
from tests.fem.studies import BOTTOM, LEFT, RIGHT, TOP, block, responses, simulator
from tests.fem.test_calculix import needs_calculix

STEEL = {"youngs_modulus": 200000, "poisson_ratio": 0.3}
DISC = [[20, 0, 20], [0, 20, 20], [-20, 0, 20], [0, -20, 20]]


def resultants(solution, state=0):
    """Of each element's normal forces."""
    layout = solution.layout
    forces = solution.pad_normal.to_numpy()[state, :, None] * layout.model.axes(layout.loading)[:, 0]
    return {name: forces[pads].sum(axis=0) for name, pads in layout.spec.elements.items()}


def link(clearance=0.02, dimension=2):
    """A plate on two pins 60 mm apart, pushed down 15 mm from the round one, and along."""
    pins = [
        {"name": "round", "kind": "pin", "centre": [20, 20], "diameter": 12, "clearance": clearance},
        {"name": "diamond", "kind": "diamond pin", "centre": [80, 20], "diameter": 12, "clearance": clearance},
    ]
    clamps = [
        {"name": "down", "edge": TOP, "at": 35, "width": 6, "force": 800},
        {"name": "along", "edge": RIGHT, "at": 20, "width": 6, "force": 300},
    ]
    holes = [{"centre": pin["centre"], "diameter": 12} for pin in pins]
    if dimension == 3:
        pins = [pin | {"centre": [*pin["centre"], 4], "length": 8} for pin in pins]
        pins += [{"name": f"rest {x}{y}", "at": [x, y, 0], "diameter": 6} for x, y in [(5, 5), (95, 5), (50, 35)]]
        pushes = {"down": ([35, 40, 4], 800), "along": ([100, 20, 4], 300), "strap": ([50, 15, 8], 500)}
        clamps = [{"name": name, "at": at, "diameter": 6, "force": force} for name, (at, force) in pushes.items()]
    part = {"outline": [*BOTTOM, *TOP[::-1]], "holes": holes, "thickness": 8} | STEEL
    return {"kind": "fixture", "part": part, "mesh": {"size": 14}, "locators": pins, "clamps": clamps}


def disc(**v):
    return {
        "kind": "fixture",
        "part": {"outline": DISC, "thickness": 10} | STEEL,
        "mesh": {"size": 8},
        "locators": [{"name": "V", "kind": "v-block", "centre": [0, 0], "diameter": 40} | v],
        "clamps": [{"name": "screw", "centre": [0, 0], "diameter": 40, "angle": 90, "width": 4, "force": 1000}],
    }


def vice(**jaw):
    """A slot right through a block, which two jaws grip low down, on a parallel."""
    grip = {"kind": "flat", "size": [60, 8], "friction": 0.2, "cells": 8}
    cut = {"front": [[0, 15], [0, 25]], "feed": [60, 0], "depth": 10, "steps": 2, "force": [300, 200, 100]}
    locators = [
        {"name": "fixed jaw", "at": [30, 0, 4]} | grip,
        {"name": "parallel", "kind": "flat", "at": [30, 20, 0], "size": [60, 30], "cells": 6},
    ]
    return solid(cut=cut) | {
        "locators": locators,
        "clamps": [{"name": "jaw", "at": [30, 40, 4], "force": 5000} | grip | jaw],
    }


def jaws(**jaw):
    """A block between a fixed and a moving jaw, pushed from the side."""
    study = block(cut={"front": [[100, 30], [100, 40]], "feed": [-20, 0], "steps": 1, "force": [-150, -250]})
    study["mesh"] = {"element": "quad8", "size": 5}
    study["locators"] = [
        {"name": "fixed", "kind": "flat", "edge": BOTTOM, "at": 40, "width": 60},
        {"name": "stop", "edge": LEFT, "at": 20, "width": 10},
    ]
    study["clamps"] = [
        {"name": "jaw", "kind": "flat", "edge": TOP, "at": 50, "width": 40, "force": 3000} | jaw,
        {"name": "push", "edge": RIGHT, "at": 15, "width": 10, "force": 200},
    ]
    return study


def test_a_rest_with_a_gap_carries_nothing_until_the_part_reaches_it():
    def study(**spare):
        return block(**spare) | {"cuts": []}

    def middle(gap):
        return solved(study(D={"edge": BOTTOM, "at": 50, "width": 8, "gap": gap}))

    far, touching = middle(0.1), middle(0).normal["D"].iloc[0]
    sag = 100 - far.gaps["D"].iloc[0]
    np.testing.assert_allclose(far.displacements, solved(study()).displacements, atol=1e-9)
    assert sag > 0 and middle(sag / 4000).normal["D"].iloc[0] == pytest.approx(0.75 * touching)


@pytest.mark.parametrize(("clearance", "dimension"), [(0, 2), (0.02, 2), (0.02, 3)])
def test_pins_match_statics(clearance, dimension):
    solution = solved(link(clearance, dimension))
    found = resultants(solution)
    assert solution.holds and solution.pad_normal.min().min() > -1e-6
    np.testing.assert_allclose(found["round"][:2], [300, 600], atol=0.3)
    np.testing.assert_allclose(found["diamond"][:2], [0, 200], atol=0.3)
    np.testing.assert_allclose(solution.reactions.iloc[0, :2], [np.hypot(300, 600), 200], atol=0.3)
    assert np.linalg.norm(solution.displacements[0, :, :2].mean(axis=0)) == pytest.approx(500 * clearance, abs=4)


@pytest.mark.parametrize("opening", [60, 90, 120])
def test_a_v_block_matches_statics(opening):
    flanks = solved(disc(opening=opening, friction=1e-6)).pad_normal.iloc[0, :2]
    np.testing.assert_allclose(flanks, 500 / np.sin(np.radians(opening / 2)), rtol=1e-3)


def test_a_smooth_disc_is_free_to_turn():
    study = disc()
    study["locators"].append({"name": "third", "centre": [0, 0], "diameter": 40, "angle": 17, "width": 3})
    assert "move freely" in simulator(study).solve({}).reason


def test_a_solid_shaft_in_a_v_block_under_a_pad_on_its_curved_face():
    study = disc(centre=[0, 0, 5], length=10, friction=1e-3)
    study["clamps"] = [{"name": "screw", "at": [0, 20, 5], "size": [4, 6], "force": 1000}]
    np.testing.assert_allclose(solved(study).pad_normal.iloc[0, :4], 250 * np.sqrt(2), rtol=5e-3)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_a_shaft_from_cad_lies_in_a_v_block(axis, tmp_path):
    pytest.importorskip("gmsh")
    along = 40 * np.eye(3)["xy".index(axis)]
    script = f"gmsh.model.occ.addCylinder(0, 0, 0, *{along.tolist()}, 15); gmsh.model.occ.synchronize()"
    script = f"import gmsh; gmsh.initialize(); {script}; gmsh.write('shaft.step')"
    measure_command([sys.executable, "-c", script], folder=tmp_path)
    study = disc(centre=(along / 2).tolist(), diameter=30, length=30, axis=axis, friction=0.01)
    study["part"] = {"file": str(tmp_path / "shaft.step")} | STEEL
    study["mesh"] = {"size": 10}
    study["clamps"] = [{"name": "strap", "at": [*(along[:2] / 2).tolist(), 15], "diameter": 5, "force": 1000}]
    solution = solved(study)
    assert solution.holds
    np.testing.assert_allclose(solution.pad_normal.iloc[0, :4], 250 * np.sqrt(2), rtol=0.02)


@pytest.mark.parametrize("source", ["table", "back-substitution"])
def test_a_pad_may_move_round_its_arc(source):
    study, angles = disc(friction=1) | {"influence": source}, np.array([70, 90, 110, 450, -270])
    study["clamps"][0]["angle"] = "turn"
    found = responses(study, turn=angles)["max_deformation_um"].to_numpy()
    np.testing.assert_allclose(found[3:], found[1])
    assert found[0] == pytest.approx(found[2], rel=0.1) and found[0] != found[1]


def test_a_block_in_a_vice_holds_until_the_cut_exceeds_the_grip():
    solution = solved(vice())
    assert solution.holds
    assert resultants(solution, 1)["jaw"][1] == pytest.approx(-5000, rel=1e-5)
    assert resultants(solution, 1)["fixed jaw"][1] == pytest.approx(4800, rel=1e-5)
    assert not solved(vice(force=700)).holds  # two jaws then grip with less than the 300 N along the slot


def test_a_jaw_cannot_stand_in_for_a_locator():
    study = jaws()
    study["locators"][0] = {"name": "fixed", "kind": "flat", "edge": LEFT, "at": 5, "width": 8}
    assert "move freely" in simulator(study).solve({}).reason


def rail():
    rests = [
        {"name": f"R{x}{y}", "at": [x, y, 0], "size": [8, 8], "friction": 0.2, "gap": 0.002 * (x == 150)}
        for x in (10, 150, 290)
        for y in (6, 34)
    ]
    cut = {"front": [[130, 30], [130, 40]], "feed": [40, 0], "depth": 10, "steps": 2, "force": [40, 30, -400]}
    return solid(cut=cut, part={"outline": [[0, 0], [300, 0], [300, 40], [0, 40]]}, mesh={"size": 40}) | {
        "locators": rests,
        "clamps": [{"name": f"S{x}", "at": [x, 20, 20], "size": [10, 20], "force": 2000} for x in (10, 290)],
    }


def test_a_rail_on_six_rests_comes_down_on_the_low_ones_under_the_cutter():
    solution = solved(rail())
    assert solution.holds and solution.gaps["R15034"].iloc[0] > 0 and solution.normal["R15034"].iloc[1] > 0
    np.testing.assert_allclose(solution.reactions.sum(axis=1).iloc[:2], [4000, 4400])


@needs_calculix
@pytest.mark.parametrize(
    "study", [link(), disc(friction=0.1), jaws(), jaws(stiffness=50, friction=0.1), vice(), rail()]
)
def test_the_deck_reproduces_each_element(study, tmp_path):
    ours = solved(study)
    (tmp_path / "job.inp").write_text(calculix_deck(ours.layout, frd=False), encoding="ascii")
    measure_command(["ccx", "job"], folder=tmp_path)
    theirs = read_calculix(ours.layout, (tmp_path / "job.dat").read_text(encoding="ascii"))
    assert ours.holds
    np.testing.assert_allclose(theirs.displacements, ours.displacements, atol=1e-4 * np.abs(ours.displacements).max())
    np.testing.assert_allclose(theirs.normal, ours.pad_normal, atol=1e-4 * np.abs(theirs.normal).max())


@needs_calculix
def test_a_flat_jaw_agrees_with_calculixs_own_contact(tmp_path):
    """Two guided slabs, which do not deform, squeeze a block. The jaw is off centre, so the base opens at one end."""
    study = solid(cut=None, mesh={"size": 5}, part={"outline": [[0, 0], [60, 0], [60, 10], [0, 10]], "thickness": 10})
    stops = {"B1": [5, 0, 5], "B2": [55, 0, 5], "C": [0, 5, 5]}
    study["locators"] = [{"name": "base", "kind": "flat", "at": [30, 5, 0], "size": [60, 10]}]
    study["locators"] += [{"name": name, "at": at, "size": [5, 5], "stiffness": 1} for name, at in stops.items()]
    pushes = {"side": [30, 10, 5], "end": [60, 5, 5]}
    study["clamps"] = [{"name": name, "at": at, "size": [5, 5], "force": 0.01} for name, at in pushes.items()]
    study["clamps"].append({"name": "jaw", "kind": "flat", "at": [20, 5, 10], "size": [20, 10], "force": 5000})
    ours = solved(study)
    mesh, lines = ours.layout.model.mesh, list(_part(ours.layout))
    corners = mesh.nodes[mesh.cells[:, :8]]
    sides = {"S1": [0, 1, 2, 3], "S2": [4, 5, 6, 7], "S3": [0, 1, 4, 5], "S4": [1, 2, 5, 6]}
    sides |= {"S5": [2, 3, 6, 7], "S6": [0, 3, 4, 7]}
    lines += ["*SURFACE INTERACTION, NAME=HARD", "*SURFACE BEHAVIOR, PRESSURE-OVERCLOSURE=LINEAR", "3.e6"]
    for slab, z, low, (left, right), face in ((9000, 0, -1, (0, 60), "S2"), (9100, 10, 10, (10, 30), "S1")):
        plan = [(left - 1, -1), (right + 1, -1), (right + 1, 11), (left - 1, 11)]
        lines += [f"*NODE, NSET=N{slab}"]
        lines += [f"{slab + n + 1},{plan[n % 4][0]}.,{plan[n % 4][1]}.,{low + n // 4}." for n in range(8)]
        lines += [f"*ELEMENT, TYPE=C3D8, ELSET=E{slab}", ",".join(map(str, range(slab, slab + 9)))]
        lines += [f"*SOLID SECTION, ELSET=E{slab}, MATERIAL=PART", f"*SURFACE, NAME=M{slab}", f"{slab},{face}"]
        lines += [f"*SURFACE, NAME=S{slab}"]
        for side, nodes in sides.items():
            x, _, height = corners[:, nodes].mean(axis=1).T
            lines += [f"{cell + 1},{side}" for cell in np.flatnonzero(np.isclose(height, z) & (x > left) & (x < right))]
        lines += ["*CONTACT PAIR, INTERACTION=HARD, TYPE=SURFACE TO SURFACE", f"S{slab},M{slab}"]
    under = (mesh.nodes[:, 2] == 10) & (np.abs(mesh.nodes[:, 0] - 20) <= 10)
    travel = -np.median(ours.displacements[0, under, 2])
    held = [f"{mesh.nearest_node([x, 5, 5]) + 1},{first},2" for x, first in ((0, 1), (60, 2))]
    lines += ["*BOUNDARY", "N9000,1,3", "N9100,1,2", *held, "*STEP", "*STATIC, DIRECT", ".2,1.", "*BOUNDARY"]
    lines += [f"N9100,3,3,{-travel / 1000:.9e}", "*NODE PRINT, NSET=PART", "U", "*NODE PRINT, NSET=N9100", "RF"]
    (tmp_path / "job.inp").write_text("\n".join([*lines, "*END STEP"]) + "\n", encoding="ascii")
    measure_command(["ccx", "job"], folder=tmp_path)
    blocks = re.split(r"(?:displacements|forces) \(.*", (tmp_path / "job.dat").read_text(encoding="ascii"))[-2:]
    moved, pushed = (np.array(text.split(), dtype=float).reshape(-1, 4)[:, 3] for text in blocks)
    assert ours.displacements[0, mesh.nearest_node([60, 5, 0]), 2] > travel
    assert -pushed.sum() == pytest.approx(5000, rel=0.03)
    assert np.abs(ours.displacements[0, :, 2]).max() == pytest.approx(1000 * np.abs(moved).max(), rel=0.03)
    np.testing.assert_allclose(ours.displacements[0, under, 2], 1000 * moved[under], rtol=0.03)
    np.testing.assert_allclose(ours.displacements[0, :, 2], 1000 * moved, atol=0.05 * travel)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"diameter": 11}, r"no arc of diameter 11 round \(20, 20\), where round"),
        ({"clearance": -0.01}, "clearance of round must not be negative"),
        ({"stiffness": 100}, "kind 'pin' has no stiffness"),
        ({"centre": [20, 20, 4]}, "and a length"),
        ({"kind": "v-block", "clearance": None}, "diamond needs an angle"),
    ],
)
def test_mistakes_are_named(change, message):
    study = link()
    study["locators"][0] |= change
    with pytest.raises(InputError, match=message):
        simulator(study).solve({})


@pytest.mark.parametrize(
    ("study", "centres"),
    [
        (link(), {"round": [20, 20], "diamond": [80, 20], "down": [35, 40], "along": [100, 20]}),
        (vice(), {"fixed jaw": [30, 0, 4], "parallel": [30, 20, 0], "jaw": [30, 40, 4]}),
        (jaws(), {"fixed": [40, 0], "stop": [0, 20], "jaw": [50, 40], "push": [100, 15]}),
    ],
)
def test_answers_have_one_entry_for_each_element(study, centres):
    fixture = simulator(study)
    solution = fixture.solve({})
    seats = seats_of(solution.layout)
    assert [seat.name for seat in seats] == list(solution.normal) == list(solution.gaps) == list(centres)
    assert list(fixture.assess(solution, estimate_error=False).pressures) == list(centres)
    np.testing.assert_allclose([seat.place(seat.at) for seat in seats], list(centres.values()), atol=1e-9)


def test_scatter_counts_a_gap_once():
    """The part comes down on a rigid rest, and how far it does is the gap, whatever the forces."""
    study = block(A={"gap": 0.05}, B={"gap": 0.05}) | {"scatter": {"clamp_force": 0.01, "samples": 16}}
    error = solved(study).responses["surface_error_um"]
    assert error > 50
    chances = [responses(study | {"tolerance_um": error * share})["tolerance_probability"][0] for share in (0.9, 1.1)]
    assert chances == [0, 1]


def test_the_estimate_of_the_error_covers_too_few_cells():
    coarse, fine = (simulator(jaws(cells=cells)).solve({}) for cells in (4, 64))
    actual = abs(coarse.responses["max_deformation_um"] - fine.responses["max_deformation_um"])
    estimate = mesh_and_cell_error(coarse)
    assert estimate.errors["max_deformation_um"] > max(actual, mesh_error(coarse).errors["max_deformation_um"])
    assert "twice the cells" in estimate.sentence
