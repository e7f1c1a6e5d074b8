"""Parts from STEP files, drawn here with gmsh, against closed forms and the same part given as an outline."""

import os
import pickle

import numpy as np
import pytest

import surrofem
from surrofem.core.errors import InputError
from surrofem.fem.mesh.free_mesh import gmsh_model
from surrofem.fem.mesh.step_file import read_step

gmsh = pytest.importorskip("gmsh")

STUDY = """
[simulator]
kind = "fixture"
locators = [
  {{ name = "A1", at = [7, 8, 0], size = [10, 10], friction = 0.3 }},
  {{ name = "A2", at = [7, 32, 0], size = [10, 10], friction = 0.3 }},
  {{ name = "A3", at = [93, 20, 0], size = [10, 10], friction = 0.3 }},
]
clamps = [
  {{ name = "S1", at = [7, 20, 20], size = [10, 10], force = 1500 }},
  {{ name = "S2", at = [93, 20, 20], size = [10, 10], force = 1500 }},
]
cuts = [{cuts}]
[simulator.part]
youngs_modulus = 70000
poisson_ratio = 0.33
{part}
[simulator.mesh]
size = {size}
"""
RIB = 'file = "part.step"'
DRAWN = """outline = [[0, 0], [100, 0], [100, 40], [0, 40]]
thickness = 20
pockets = [{ outline = [[20, 3], [80, 3], [80, 37], [20, 37]], floor = 4 }]"""
VOLUME = 100 * 40 * 20 - 60 * 34 * 16


def rib(occ):
    occ.cut([(3, occ.addBox(0, 0, 0, 100, 40, 20))], [(3, occ.addBox(20, 3, 4, 60, 34, 16))])


@pytest.fixture
def save(tmp_path):
    def run(draw, unit=1.0):
        path = tmp_path / "part.step"
        with gmsh_model({"General.Terminal": 0}, "a test") as model:
            draw(model.occ)
            if unit != 1:
                model.occ.dilate(model.occ.getEntities(3), 0, 0, 0, *[1 / unit] * 3)
            model.occ.synchronize()
            gmsh.write(str(path))
        if unit != 1:
            text, millimetre = path.read_text(), "( LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.) );"
            assert text.count(millimetre) == 1
            inch = f"""( CONVERSION_BASED_UNIT('INCH',#90001) LENGTH_UNIT() NAMED_UNIT(#90002) );
#90001 = LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE({unit}),#90003);
#90002 = DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.);
#90003 = {millimetre}"""
            path.write_text(text.replace(millimetre, inch))
        return path

    return run


@pytest.fixture
def load(tmp_path):
    def run(part=RIB, cuts="", size=10):
        (path := tmp_path / "study.toml").write_text(STUDY.format(part=part, cuts=cuts, size=size))
        return surrofem.load(path).simulator

    return run


@pytest.mark.parametrize("unit", [1.0, 25.4])
def test_a_rib_in_mm_or_inches_is_finished_like_its_outline(save, load, unit):
    save(rib, unit)
    cut = "{ path = [[30, 7], [70, 7]], diameter = 8, depth = 10, steps = 4, force = [30, 80, 0] }"
    ours, drawn = load(cuts=cut, size=6).solve({}), load(DRAWN, cut, 6).solve({})
    assert ours.layout.model.mesh.volumes.sum() == pytest.approx(VOLUME)
    assert ours.responses["surface_error_um"] == pytest.approx(drawn.responses["surface_error_um"], rel=0.05)


def test_the_parts_faces_are_mesh_faces_within_its_stock(save, load):
    save(rib)
    mesh = load(f"{RIB}\nstock = [[-2, -2, 0], [102, 42, 20]]").solve({}).layout.model.mesh
    volumes = mesh.volumes.sum(axis=1)
    pocket = (np.abs(mesh.centres - [50, 20, 12]) < [30, 17, 8]).all(axis=1)
    block = (np.abs(mesh.centres - [50, 20, 10]) < [50, 20, 10]).all(axis=1)
    assert volumes.sum() == pytest.approx(104 * 44 * 20)
    assert volumes[block & ~pocket].sum() == pytest.approx(VOLUME)


def test_the_mesh_follows_a_straight_cut(save, load):
    save(lambda occ: occ.addBox(0, 0, 0, 100, 40, 20))
    cut = "{ front = [[30, 33], [30, 40]], feed = [41, 0], depth = 7, steps = 2, force = [30, -80, 0] }"
    solution = load(cuts=cut).solve({})
    mesh = solution.layout.model.mesh
    swept = (np.abs(mesh.centres - [50.5, 36.5, 16.5]) < [20.5, 3.5, 3.5]).all(axis=1)
    assert mesh.volumes[swept].sum() == pytest.approx(41 * 7 * 7)
    assert solution.responses["surface_error_um"] > 0


BLOCK = DRAWN.rpartition("\n")[0]
CIRCLE = [[50 + 10 * np.cos(at), 20 + 10 * np.sin(at), 10] for at in np.linspace(0, 2 * np.pi, 181)]
PASSES = [
    [x, y, z] for z in (15, 10) for x, y in [(40, 12), (40, 28), (46, 28), (46, 12), (52, 12), (52, 28), (40, 28)]
]


def roughing(path, diameter):
    points = np.round(path, 3).tolist()
    return f'{{ path = {points}, diameter = {diameter}, wall = "right", steps = 6, force = [100, 200, -100] }}'


@pytest.mark.parametrize(
    ("path", "diameter", "volume"),
    [
        ([[50, -7, 10], [50, 47, 10]], 12, 12 * 40 * 10),
        ([[40, -10, 10], [62, 50, 10]], 12, 12 * 40 * 10 * np.hypot(22, 60) / 60),
        ([[60, 20, 25], *CIRCLE], 8, 2 * np.pi * 10 * 8 * 10),
        ([[40, -7, 15], [40, 47, 15], [48, 47, 15], [48, 47, 10], [48, -7, 10]], 10, 40 * (10 * 10 + 8 * 5)),
    ],
    ids=["slot", "slanted", "round an island", "two floors"],
)
def test_the_mesh_follows_a_roughing_path(save, load, path, diameter, volume):
    save(lambda occ: occ.addBox(0, 0, 0, 100, 40, 20))
    ours, drawn = (load(part, roughing(path, diameter), 7).solve({}) for part in (RIB, BLOCK))
    for model in (ours.layout.model, drawn.layout.model):
        assert model.mesh.volumes[~model.machining.uncut].sum() == pytest.approx(volume, rel=0.003)
    for name in ("surface_error_um", "max_deformation_um"):
        assert ours.responses[name] == pytest.approx(drawn.responses[name], rel=0.1)


@pytest.mark.parametrize("size", [8, 6])
def test_stock_that_a_later_pass_clears_is_not_bent_in_spikes(save, load, size):
    save(lambda occ: occ.addBox(0, 0, 0, 100, 40, 20))
    cut = roughing([[40, 12, 22], *PASSES], 8).replace("steps = 6", "steps = 16")
    ours, drawn = (load(part, cut, size).solve({}) for part in (RIB, BLOCK))
    assert ours.responses["max_deformation_um"] < 1.1 * drawn.responses["max_deformation_um"]
    for front in (state.front for state in ours.layout.model.states[1:]):
        assert front.loads[:3].sum(axis=1) == pytest.approx(front.frame, abs=1e-9)


def test_a_path_that_clears_the_stock_to_the_parts_faces_adds_no_cells(save, load):
    save(lambda occ: occ.cut([(3, occ.addBox(0, 0, 0, 100, 40, 20))], [(3, occ.addCylinder(50, 20, 10, 0, 0, 20, 14))]))
    part = f"{RIB}\nstock = [[0, 0, 0], [100, 40, 20]]"
    inner = [[(x + 50) / 2, (y + 20) / 2, z] for x, y, z in CIRCLE]
    cut, plain = (load(part, cuts).layout({}).model for cuts in (roughing([[50, 20, 10], *inner, *CIRCLE], 8), ""))
    assert len(cut.mesh.cells) == len(plain.mesh.cells)


def test_an_allowance_on_a_round_wall_is_meshed(save, load):
    """The first attempt has faces that cross, which must not spoil the next."""
    save(
        lambda occ: occ.cut(
            [(3, occ.addBox(0, 0, 0, 100, 40, 20))], [(3, occ.addCylinder(50, 20, 9.8, 0, 0, 20, 14.2))]
        )
    )
    inner = [[(x + 50) / 2, (y + 20) / 2, z] for x, y, z in CIRCLE]
    cut = roughing([[50, 20, 10], *inner, *CIRCLE], 8)
    model = load(f"{RIB}\nstock = [[0, 0, 0], [100, 40, 20]]", cut).layout({}).model
    assert model.mesh.volumes[~model.machining.uncut].sum() == pytest.approx(np.pi * 14**2 * 10, rel=0.005)


def test_a_front_beside_a_boss_is_sent_to_a_path(save, load):
    save(lambda occ: occ.fuse([(3, occ.addBox(0, 0, 0, 100, 40, 20))], [(3, occ.addBox(20, 5, 20, 9, 9, 8))]))
    with pytest.raises(InputError, match=r"highest point, z = 28, down to z = 14\..*as a path"):
        load(cuts="{ front = [[50, 0], [60, 0]], feed = [0, 40], depth = 14, steps = 1, force = [0, 9, 0] }").solve({})


def test_small_fillets_and_slivers_give_few_cells_and_none_folded(save, load):
    def draw(occ):
        pocket = occ.addBox(20, 3, 4, 60, 34, 30)
        tools = occ.fillet([pocket], [tag for _, tag in occ.getEntities(1)], [0.3])
        tools += [(3, occ.addCylinder(88, 6, -1, 0, 0, 30, 0.5)), (3, occ.addBox(85, 30, 19.99, 20, 20, 1))]
        occ.cut([(3, occ.addBox(0, 0, 0, 100, 40, 20))], tools)

    save(draw)
    solution = load().solve({})
    mesh = solution.layout.model.mesh
    assert len(mesh.cells) < 6000
    assert np.linalg.det(mesh.jacobians(mesh.element.places)).min() > 0
    plain = load(DRAWN).solve({}).responses["max_deformation_um"]
    assert solution.responses["max_deformation_um"] == pytest.approx(plain, rel=0.1)


def test_the_fingerprint_follows_the_shape_and_workers_need_no_file(save, load):
    path = save(rib)
    first = load()
    path.write_bytes(path.read_bytes().replace(b"FILE_NAME('", b"FILE_NAME('new ").replace(b"\n", b"\r\n"))
    assert load().fingerprint == first.fingerprint
    save(lambda occ: occ.addBox(0, 0, 0, 100, 40, 20))
    assert load().fingerprint != first.fingerprint
    path.unlink()
    assert pickle.loads(pickle.dumps(first)).solve({}).responses == pytest.approx(first.solve({}).responses)


def test_one_of_several_bodies_is_chosen(save, load):
    save(lambda occ: (occ.addBox(0, 0, -9, 5, 5, 5), rib(occ)))
    with pytest.raises(InputError, match=r"2 bodies.*part\.body: 2 reaches from \(0, 0, 0\) to \(100, 40, 20\); 1 "):
        load()
    assert load(f"{RIB}\nbody = 2").solve({}).layout.model.mesh.volumes.sum() == pytest.approx(VOLUME)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"size": 0.01}, "give size = "),
        ({"part": f"{RIB}\nstock = [[0, 0, 0], [90, 40, 20]]"}, r"sticks out of it near \(95, 20, 10\)"),
        ({"part": f"{RIB}\nstock = [[100, 0, 0], [0, 40, 20]]"}, "lowest corner"),
        ({"part": f"{RIB}\nthickness = 20"}, "leave out thickness"),
        ({"part": f"{RIB}\nbody = 2"}, "it has 1 body"),
        ({"part": 'file = "study.toml"'}, "no STEP file"),
        ({"part": 'file = "other.step"'}, "other.step: there is no such file"),
    ],
)
def test_mistakes_are_named(save, load, keys, cause):
    save(rib)
    with pytest.raises(InputError, match=cause):
        load(**keys).solve({})


def test_files_without_a_solid_are_named(save, load):
    path = save(lambda occ: occ.addRectangle(0, 0, 0, 10, 10))
    with pytest.raises(InputError, match="no solid body"):
        load()
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match="ends too soon"):
        load()


def test_what_opencascade_says_of_a_flaw_stays_off_stdout(save, capfd):
    path = save(rib)
    path.write_text(path.read_text().replace("DATA;", "DATA;\n#90001 = AXIS1_PLACEMENT('',#90002,#90003);"))
    capfd.readouterr()
    assert read_step(path, None).volume == pytest.approx(VOLUME)
    os.write(1, b"ours")
    assert capfd.readouterr().out == "ours"
