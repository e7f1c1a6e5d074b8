"""CalculiX's own gap elements and friction, in nonlinear decks that are told nothing of our solution."""

import re

import numpy as np

from benchmarks.measure import measure_command
from surrofem.fem.calculix import _pad_loads, _part
from tests.fem.studies import BOTTOM, block, simulator
from tests.fem.test_calculix import needs_calculix

pytestmark = needs_calculix
CUBE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
SOFT = {"stiffness": 200}


def solved(forces, **contacts):
    """A cut of one step removes nothing before its exit, so the states differ only in their loads."""
    study = block(**contacts)
    study["cuts"] = [{"front": [[100, 30], [100, 40]], "feed": [-40, 0], "steps": 1, "forces": forces}]
    return simulator(study).solve({})


def follows(node, axis, weights):
    """An equation by which a node moves by the mean displacement under a pad."""
    terms = [f"{one // 2 + 1},{one % 2 + 1},{-weights[one]:.12e}" for one in np.flatnonzero(weights)]
    return ["*EQUATION", str(len(terms) + 1), f"{node},{axis},1.", *terms]


def gap(number, locator, normal, shear):
    ground, seat = 1000 * number + 1, 1000 * number + 2
    yield from ("*NODE", f"{ground},0.,0.,0.", f"{seat},0.,0.,1.")
    yield from (f"*ELEMENT, TYPE=GAPUNI, ELSET=GAP{number}", f"{ground},{ground},{seat}")
    yield from (f"*GAP, ELSET=GAP{number}", f"0.,0.,0.,1.,,{1000.0 * locator.stiffness({})},1.e-5")
    yield from ("*BOUNDARY", f"{ground},1,3", f"{seat},1,2", *follows(seat, 3, normal))


def shoe(number, locator, normal, shear):
    """A cube of 1 mm that moves with the pad, and rubs on a fixed slab."""
    cube, slab = 1000 * number, 1000 * number + 100
    yield "*NODE"
    for corner, (x, y, z) in enumerate(CUBE, 1):
        yield from (f"{cube + corner},{x}.,{y + 10 * number}.,{z}.",)
        yield from (f"{slab + corner},{3 * x - 1}.,{3 * y - 1 + 10 * number}.,{z - 1}.",)
    yield f"*ELEMENT, TYPE=C3D8, ELSET=SHOE{number}"
    yield from (",".join(map(str, range(first, first + 9))) for first in (cube, slab))
    yield f"*SOLID SECTION, ELSET=SHOE{number}, MATERIAL=PART"
    for corner in range(1, 9):
        yield from ("*BOUNDARY", f"{slab + corner},1,3", f"{cube + corner},2,2")
        yield from (*follows(cube + corner, 3, normal), *follows(cube + corner, 1, shear))
    yield from (f"*SURFACE, NAME=SOLE{number}", f"{cube},S1", f"*SURFACE, NAME=SLAB{number}", f"{slab},S2")
    yield from (f"*SURFACE INTERACTION, NAME=RUB{number}", "*SURFACE BEHAVIOR, PRESSURE-OVERCLOSURE=LINEAR")
    yield f"{1000.0 * locator.stiffness({})}"
    yield from ("*FRICTION", f"{locator.friction({})},{1000.0 * locator.shear_stiffness({})}")
    yield from (f"*CONTACT PAIR, INTERACTION=RUB{number}, TYPE=SURFACE TO SURFACE", f"SOLE{number},SLAB{number}")


def displacements(layout, support, folder):
    """In um, with one load increment for each state."""
    model, pads = layout.model, _pad_loads(layout).toarray().T
    by_pad = dict(zip(zip(model.channels.contact, model.channels.direction, strict=True), pads, strict=True))
    lines = list(_part(layout))
    lines[-2:-2] = ["*PLASTIC", "1.e9,0."]  # never reached, but gap elements alone do not make CalculiX iterate
    for index, locator in enumerate(layout.spec.locators):
        lines += support(index + 1, locator, by_pad[index, 0], by_pad.get((index, 1)))
    for state in model.states:
        loads = (layout.loading.clamp_force[0] @ pads[model.channels.supports :]).reshape(-1, 2)
        if state.front is not None:
            loads[state.front.nodes] += np.tensordot(layout.cut_force(state), state.front.loads, 1)
        lines += [
            "*STEP",
            "*CONTROLS, PARAMETERS=FIELD",
            "1.e-7,1.e-7,,,1.e-7",
            "*CONTROLS, PARAMETERS=TIME INCREMENTATION",
        ]
        lines += ["100,100,100,100,100", "", "*STATIC, DIRECT", "1.,1.", "*CLOAD, OP=NEW"]
        lines += [f"{node + 1},{axis + 1},{loads[node, axis]:.12e}" for node, axis in np.argwhere(loads)]
        lines += ["*NODE PRINT, NSET=PART", "U", "*END STEP"]
    (folder / "job.inp").write_text("\n".join(lines) + "\n", encoding="ascii")
    measure_command(["ccx", "job"], folder=folder)
    blocks = re.split(r"displacements \(.*", (folder / "job.dat").read_text(encoding="ascii"))[1:]
    return 1000 * np.array([text.split() for text in blocks], dtype=float).reshape(len(blocks), -1, 4)[:, :, 1:3]


def assert_agrees(ours, support, folder):
    theirs = displacements(ours.layout, support, folder)
    np.testing.assert_allclose(theirs, ours.displacements, rtol=0, atol=1e-4 * np.abs(theirs).max())


def test_a_spare_rest_opens_as_a_gap_element_does(tmp_path):
    spare = {"edge": BOTTOM, "at": 55, "width": 8}
    ours = solved([[0, -900], [-80, 100]], A=SOFT, B=SOFT, C=SOFT, D=spare | SOFT)
    assert ours.holds and ours.movement.max() > 0.05 * np.abs(ours.displacements).max()
    assert_agrees(ours, gap, tmp_path)


def test_pads_slide_to_and_fro_as_under_calculixs_friction(tmp_path):
    rough = SOFT | {"friction": 0.15, "shear_stiffness": 150}
    ours = solved([[-600, -200], [200, -250]], A=rough, B=rough, C=rough)
    slides = np.diff(ours.movement[:, 3:], axis=0)
    assert ours.holds and slides.min() < -0.1 and slides.max() > 0.1
    assert_agrees(ours, shoe, tmp_path)
