"""The exported deck, solved by the real CalculiX, against our own solver."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.ccx import run_calculix
from surrofem.core.errors import InputError
from surrofem.core.schema import parse
from surrofem.fem.calculix import calculix_deck, read_calculix
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from tests.fem import studies

REFERENCE = Path(__file__).parents[1] / "reference"
needs_calculix = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX (ccx) is not on PATH")
BOTTOM, LEFT, RIGHT, TOP = [[0, 0], [120, 0]], [[0, 0], [0, 60]], [[120, 0], [120, 60]], [[0, 60], [120, 60]]


def contact(name, edge, at, width=8, **more):
    return {"name": name, "edge": edge, "at": at, "width": width, **more}


BASE = [contact("a", BOTTOM, 13), contact("b", BOTTOM, 103), contact("c", LEFT, 27)]
CLAMPS = [contact("push", RIGHT, 17, force=300), contact("hold", TOP, 43, force=500)]
PART = {
    "outline": [[0, 0], [120, 0], [120, 60], [0, 60]],
    "thickness": 7,
    "youngs_modulus": 70000,
    "poisson_ratio": 0.33,
}


def block(**changes):
    section = {
        "kind": "fixture",
        "part": PART,
        "mesh": {"element": "quad4", "size": 10},
        "locators": BASE,
        "clamps": CLAMPS,
        "cuts": [{"front": [[120, 50], [120, 60]], "feed": [-40, 0], "steps": 2, "force": [-90, -160]}],
    }
    return FixtureSimulator(parse(FixtureSpec, section | changes, "simulator", []))


def assert_agrees(simulator, values, folder, frd=False):
    ours = simulator.solve(values)
    assert ours.reason == ""
    theirs, _ = run_calculix(ours.layout, folder, frd)
    assert theirs.responses == pytest.approx(
        {name: ours.responses[name] for name in theirs.responses}, rel=1e-5, abs=1e-9
    )
    forces = [np.hstack([result.normal, result.shear]) for result in (ours, theirs)]
    if np.iscomplexobj(theirs.shear):  # on a solid, a solution has the size of the shear
        forces[1] = np.hstack([theirs.normal, np.abs(theirs.shear)])
    for mine, other in zip([*ours.displacements, *forces[0]], [*theirs.displacements, *forces[1]], strict=True):
        np.testing.assert_allclose(other, mine, rtol=0, atol=1e-5 * np.abs(mine).max() + 1e-12)
    return theirs


@needs_calculix
@pytest.mark.parametrize("name", ["plate-42", "plate-1050", "springs"])
def test_reference_studies(name, tmp_path):
    study = tomllib.loads((REFERENCE / f"{name}.toml").read_text(encoding="utf-8"))
    simulator = FixtureSimulator(parse(FixtureSpec, study["simulator"], "simulator", list(study["factors"])))
    row = pd.read_csv(REFERENCE / f"{name}.csv").iloc[0]
    theirs = assert_agrees(simulator, row[list(study["factors"])].to_dict(), tmp_path)
    assert theirs.responses == pytest.approx(row[list(theirs.responses)].to_dict(), rel=1e-5)


VARIANTS = {
    "pads": {},
    "no cuts": {"cuts": []},
    "no clamps": {"clamps": []},
    "touching pads share nodes": {
        "locators": [*BASE, contact("d", BOTTOM, 21), contact("e", BOTTOM, 29, stiffness=90)],
        "clamps": [*CLAMPS, contact("under", BOTTOM, 96, 6, force=150)],
    },
    "two locators in one facet": {"locators": [contact("a", BOTTOM, 62, 0), contact("b", BOTTOM, 67.5, 2), BASE[2]]},
    "more springs than nodes in one facet": {
        "locators": [*BASE, *(contact(f"s{at}", BOTTOM, at, 0, stiffness=at) for at in (51, 53, 53.5, 58))]
    },
    "points on a corner and on a node": {
        "locators": [contact("a", BOTTOM, 0, 0), contact("b", BOTTOM, 100, 0), contact("c", LEFT, 0, 0)]
    },
    "the cutter loads a locator's node": {"locators": [*BASE, contact("d", RIGHT, 48, 4)]},
    "an L with a cut along y": {
        "part": PART | {"outline": [[0, 0], [120, 0], [120, 30], [50, 30], [50, 60], [0, 60]]},
        "clamps": [CLAMPS[0], contact("hold", [[120, 30], [50, 30]], 33, force=500)],
        "cuts": [{"front": [[42, 60], [50, 60]], "feed": [0, -30], "steps": 3, "force": [-140, -60]}],
    },
}


@needs_calculix
@pytest.mark.parametrize("element", ["quad4", "quad8"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants(variant, element, tmp_path):
    assert_agrees(block(mesh={"element": element, "size": 10}, **VARIANTS[variant]), {}, tmp_path)


@needs_calculix
def test_names_stay_text_and_viewers_get_a_file(tmp_path):
    name = "stop\n*BOUNDARY\r\nPART,1,2\u2028é" + "x" * 2000
    simulator = block(locators=[*BASE[:2], contact(name, LEFT, 27)])
    assert_agrees(simulator, {}, tmp_path, frd=True)
    assert (tmp_path / "job.frd").read_text(encoding="utf-8").count("STRESS") == 4


def test_numbers_fit_their_fields():
    deck = calculix_deck(block(clamps=[contact("tiny", TOP, 100 / 3, force=1e-120 / 3)]).layout({}))
    data = [line for line in deck.splitlines() if not line.startswith("*")]
    assert max(len(field) for line in data for field in line.split(",")) == 20


@pytest.mark.parametrize(
    "locators",
    [
        [*BASE, contact("d", BOTTOM, 15)],
        [*BASE, contact("d", BOTTOM, 119)],
        [*BASE, contact("d", TOP, 100)],
        BASE[:2],
        [*BASE, *(contact(f"p{at}", BOTTOM, at, 0) for at in (51, 53, 58))],
    ],
)
def test_an_invalid_layout_is_refused_for_the_solvers_reason(locators):
    solution = block(locators=locators).solve({})
    with pytest.raises(InputError) as error:
        calculix_deck(solution.layout)
    assert str(error.value) == f"the layout is invalid: {solution.reason}."


def test_unfinished_output_is_refused():
    with pytest.raises(InputError, match="4 steps"):
        read_calculix(block().layout({}), " displacements (vx,vy,vz) for set PART\n 1 0. 0. 0.\n")


SLOPE = [[120, 24], [72, 60]]
ROUGH = {"friction": 0.25, "shear_stiffness": 70}
TIP = {"tip_radius": 30, "nominal_load": 250}
SWEEP = {"front": [[0, 52], [0, 60]], "feed": [36, 0], "steps": 2}
PLAIN = SWEEP | {"force": [-60, -110]}
CUTTER = {"diameter": 12, "teeth": 4, "feed_per_tooth": 0.03, "kt": 700, "kr": 210, "kte": 9, "kre": 7, "angles": 4}
KINDS = {
    "shear springs": {"a": ROUGH, "c": ROUGH | {"stiffness": 150}},
    "friction in place of a locator": {"a": ROUGH, "b": ROUGH, "c": None},
    "tips": {"a": TIP, "b": TIP | {"friction": 0.2, "width": 0}, "c": TIP | ROUGH | {"tip_modulus": 600000}},
    "screw clamps": {"slope": {"stiffness": 90}, "push": {"stiffness": 400}},
    "rough clamps": {"slope": ROUGH, "push": TIP | {"friction": 0.1}},
    "torque": {"cuts": [PLAIN | {"torque": 1500}]},
    "table": {"cuts": [SWEEP | {"forces": [[-60, -110, 900], [30, -80], [5, 40, -400]]}]},
    "cutter": {"cuts": [SWEEP | {"steps": 1, "cutter": CUTTER | {"milling": "up"}}]},
}
EVERYTHING = {
    "a": ROUGH,
    "b": TIP | {"friction": 0.2},
    "slope": ROUGH | {"stiffness": 90},
    "push": TIP | {"friction": 0.1, "stiffness": 400},
    "cuts": [
        SWEEP | {"steps": 1, "cutter": CUTTER | {"milling": "down"}},
        {"front": [[80, 54], [77, 50]], "feed": [-8, 6], "steps": 1, "forces": [[70, -50, 300], [-20, -90, -500]]},
    ],
}


def gusset(element, cuts=(PLAIN,), **changes):
    """A part with a hole, and a slanted edge that carries a clamp. A change is to a contact; None removes it."""

    def changed(contacts):
        return [one | changes.get(one["name"], {}) for one in contacts if changes.get(one["name"], {}) is not None]

    shape = {"outline": [*BOTTOM, *SLOPE, [0, 60]], "holes": [{"centre": [50, 25], "diameter": 24}]}
    clamps = [contact("push", RIGHT, 11, force=300), contact("slope", SLOPE, 27, force=700)]
    mesh = {"element": element, "size": 14}
    return block(part=PART | shape, mesh=mesh, locators=changed(BASE), clamps=changed(clamps), cuts=cuts)


@needs_calculix
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_contact_and_load(kind, tmp_path):
    assert_agrees(gusset("tri6", **KINDS[kind]), {}, tmp_path)


@needs_calculix
@pytest.mark.parametrize("element", ["tri3", "tri6", "quad4", "quad8"])
def test_all_kinds_together(element, tmp_path):
    theirs = assert_agrees(gusset(element, **EVERYTHING), {}, tmp_path)
    assert np.ptp(theirs.normal[:, -2:], axis=0).min() > 1


@needs_calculix
def test_rough_contacts_inside_a_slanted_window(tmp_path):
    window = [[30, 15], [70, 22], [60, 40], [28, 35]]
    simulator = block(
        part=PART | {"holes": [{"outline": window}]},
        mesh={"element": "tri6", "size": 14},
        locators=[*BASE, contact("pin", window[2:], 15, **ROUGH)],
        clamps=[*CLAMPS, contact("strap", window[:2], 20, force=400, stiffness=60, **ROUGH)],
    )
    assert_agrees(simulator, {}, tmp_path)


@needs_calculix
def test_clamps_springs_without_a_cut(tmp_path):
    assert_agrees(block(clamps=[one | ROUGH | {"stiffness": 50} for one in CLAMPS], cuts=[]), {}, tmp_path)


def test_a_pad_in_a_zone_gets_no_deck():
    layout = block(keep_out=[{"name": "slot", "outline": [[10, 0], [20, 0], [15, -5]]}]).layout({})
    with pytest.raises(InputError, match="keep-out zone 'slot'"):
        calculix_deck(layout)


@needs_calculix
@pytest.mark.parametrize("name", ["lifting", "sliding"])
def test_reference_layouts_that_open_or_slide(name, tmp_path):
    study, expected = studies.reference(name)
    row = expected[expected.holds & (expected.opens | expected.slides)].iloc[0]
    theirs = assert_agrees(studies.simulator(study, mesh=study["mesh"] | {"refine": 1}), row.to_dict(), tmp_path)
    assert set(theirs.responses) == {"max_deformation_um", "surface_error_um"}
    assert theirs.normal.min() > -1e-5 * theirs.normal.max()


@needs_calculix
@pytest.mark.parametrize("soft", [{}, {"stiffness": 300, "shear_stiffness": 200}])
def test_a_layout_that_both_opens_and_slides(soft, tmp_path):
    rough = {"friction": 0.1} | soft
    simulator = block(
        locators=[BASE[0] | rough, BASE[1] | rough, BASE[2], contact("over", TOP, 8, **rough)],
        clamps=[CLAMPS[0] | rough | {"friction": 0.02}, CLAMPS[1] | rough | {"stiffness": 50}],
    )
    ours, shear = simulator.solve({}), np.array(simulator.layout({}).model.channels.direction[:-2]) > 0
    assert ours.holds and ours.movement[:, ~shear].max() > 0.01 and np.ptp(ours.movement[:, shear], axis=0).max() > 0.01
    assert_agrees(simulator, {}, tmp_path)
