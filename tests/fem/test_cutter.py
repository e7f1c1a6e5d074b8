"""Cutter loads: the mechanistic model against closed forms (Altintas, Manufacturing Automation), and tables."""

import numpy as np
import pandas as pd
import pytest

from surrofem.core.errors import InputError
from surrofem.core.schema import parse
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import mill_at
from surrofem.fem.spec.milling import cutter_loads
from tests.fem.studies import block, responses, simulator

DATA = {"diameter": 10, "teeth": 4, "feed_per_tooth": 0.08, "milling": "up", "kt": 750, "kr": 220, "kte": 25, "kre": 30}
REVOLUTION = (np.arange(72_000) + 0.5) * 2 * np.pi / 72_000


def loaded(**keys):
    study = block()
    del study["cuts"][0]["force"]
    study["cuts"][0] |= keys
    return study


def mean_loads(front, feed, **data):
    spec = simulator(loaded(front=front, feed=feed, cutter=DATA | data)).spec
    return cutter_loads(mill_at(spec, spec.cuts[0], {}, 1), REVOLUTION)[0].mean(axis=0)[[0, 1, 3]]


@pytest.mark.parametrize("teeth", [1, 2, 3, 4, 7])
@pytest.mark.parametrize(("milling", "front"), [("up", [[0, 10], [0, 0]]), ("down", [[0, 0], [0, 10]])])
def test_mean_forces_in_a_slot(milling, front, teeth):
    """A clockwise cutter feeds along x: it cuts up at the wall on its left, and down at that on its right."""
    x, y, _ = mean_loads(front, [30, 0], teeth=teeth, milling=milling, axial_depth=3)
    assert x == pytest.approx(teeth * 3 * (220 * 0.08 / 4 + 30 / np.pi), rel=1e-4)
    assert y == pytest.approx(-teeth * 3 * (750 * 0.08 / 4 + 25 / np.pi), rel=1e-4)


@pytest.mark.parametrize("width", [0.5, 3, 5, 8])
@pytest.mark.parametrize("milling", ["up", "down"])
@pytest.mark.parametrize("mirrored", [False, True])
def test_mean_forces_at_any_immersion_in_any_direction(width, milling, mirrored):
    """The book's forces are on a clockwise cutter that feeds along x, with angles from y."""
    swept = np.arccos(1 - width / 5)
    t, front = np.array([0, swept]), np.array([5j, (5 - width) * 1j])
    if milling == "down":
        t, front = np.pi - t[::-1], -front
    x = 0.02 * (750 * np.cos(2 * t) - 220 * (2 * t - np.sin(2 * t))) - 25 * np.sin(t) + 30 * np.cos(t)
    y = 0.02 * (750 * (2 * t - np.sin(2 * t)) + 220 * np.cos(2 * t)) - 25 * np.cos(t) - 30 * np.sin(t)
    on_part = -4 * 8 / (2 * np.pi) * np.diff(x + 1j * y)[0]
    about_axis = -4 * 8 / (2 * np.pi) * 5 * np.diff(25 * t - 750 * 0.08 * np.cos(t))[0]
    torque = about_axis - (np.conj(width / swept + front.mean()) * on_part).imag

    def placed(point):
        point = (np.conj(point) if mirrored else point) * np.exp(2.2j)
        return [float(point.real), float(point.imag)]

    found = mean_loads([placed(end) for end in front], placed(30 + 0j), milling=milling)
    np.testing.assert_allclose(found[:2], placed(on_part), atol=1e-3 * abs(on_part))
    assert found[2] == pytest.approx(-torque if mirrored else torque, abs=1e-3 * abs(about_axis))


@pytest.mark.parametrize(("milling", "sign"), [("up", 1), ("down", -1)])
def test_a_light_cut_drags_the_part_with_the_feed_in_up_milling_and_against_it_in_down_milling(milling, sign):
    x, _, _ = mean_loads([[100, 39.8], [100, 40]], [-40, 0], milling=milling)
    assert np.sign(x) == -sign


@pytest.mark.parametrize("milling", ["up", "down"])
@pytest.mark.parametrize(
    ("diameter", "teeth"), [(10, 1), (10, 2), (10, 3), (10, 4), (12, 2), (20, 4), (20, 5), (30, 3)]
)
def test_the_default_angles_find_the_worst_of_a_revolution(diameter, teeth, milling):
    """The dense revolution is evenly spaced, and is solved as so many layouts with a plain force and torque."""
    study = loaded(cutter=DATA | {"diameter": diameter, "teeth": teeth, "milling": milling})
    study["clamps"][0] |= {"at": 5}
    milled = simulator(study)
    dense = cutter_loads(mill_at(milled.spec, milled.spec.cuts[0], {}, 1), REVOLUTION[::7])[0][:, [0, 1, 3]]
    plain = study | {"cuts": loaded(force=["x", "y"], torque="z")["cuts"]}
    worst, found = responses(plain, **dict(zip("xyz", dense.T, strict=True))), milled.solve({}).responses
    for name in ("max_deformation_um", "surface_error_um"):
        assert found[name] == pytest.approx(worst[name].max(), rel=0.005)
    largest = np.hypot(*dense[:, :2].T).max()
    assert found["min_reaction_N"] == pytest.approx(worst["min_reaction_N"].min(), abs=0.005 * largest)


def test_cutting_data_may_be_factors():
    data = pd.DataFrame(
        {"teeth": [2, 3, 6, 2.5], "feed_per_tooth": [0.02, 0.05, 0.1, 0.1], "diameter": [12, 12, 16, 12]}
    )
    found = responses(loaded(cutter=DATA | {name: name for name in data}), **data)
    for row in range(3):
        alone = responses(loaded(cutter=DATA | data.iloc[row].to_dict()))
        assert found.iloc[row, :3].tolist() == pytest.approx(alone.iloc[0, :3].tolist())
    assert "whole number" in found["reason"][3]


def test_a_part_thinner_than_the_axial_depth_spoils_only_its_row():
    study = loaded(cutter=DATA | {"axial_depth": 6})
    study["part"]["thickness"] = "t"
    assert responses(study, t=[5, 6])["status"].tolist() == ["invalid", "ok"]


@pytest.mark.parametrize("rows", [2, 3])
def test_each_step_takes_its_row_of_a_table(rows):
    table = [[-80, -150, 300], [40, -60], [5, 20, -700]][:rows]
    solution = simulator(loaded(forces=table)).solve({})
    for state, (x, y, *torque) in enumerate([*table, table[-1]][:3], 1):
        constant = simulator(loaded(force=[x, y], torque=sum(torque))).solve({})
        np.testing.assert_allclose(solution.displacements[state], constant.displacements[state], atol=1e-9)


def from_file(folder, text):
    (folder / "loads.csv").write_text(text, encoding="utf-8")
    spec = FixtureSpec.model_validate(loaded(forces="loads.csv"), context={"folder": folder})
    return FixtureSimulator(spec)


@pytest.mark.parametrize(
    "text",
    [
        "Fx,Fy,torque (N mm)\n-80,-150,300\n40.5,-60,0\n",
        "time [s];Mz [Nm];Fz [N];Fy [N];Fx [kN]\n0;0,3;9;-150;-0,08\n1;0;9;-60;0,0405\n",
        "\ufeffforce_x_N,force_y_N,moment_Nmm\r\n-80,-150,300\r\n40.5,-60,0\r\n\r\n",
        "Fx,Fy,Mz\nN,N,Nm\n-80,-150,0.3\n40.5,-60,0\n",
        "Fx (N),Fy (N),Mz (N·m)\n-80,-150,0.3\n40.5,-60,0\n",
    ],
)
def test_a_table_file_as_a_dynamometer_writes_it(text, tmp_path):
    np.testing.assert_allclose(
        from_file(tmp_path, text).layout({}).loading.cut_force, [[[-80, -150, 300], [40.5, -60, 0]]]
    )


def test_editing_a_table_file_changes_the_fingerprint(tmp_path):
    assert from_file(tmp_path, "Fx,Fy\n1,2\n3,4\n").fingerprint != from_file(tmp_path, "Fx,Fy\n1,2\n3,5\n").fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Fx,Fz\n1,2\n3,4\n", "one column Fy"),
        ("Fx,Fy,Mz\n1,2,3\n3,4,5\n", "name the unit of Mz"),
        ("Fx (lbf),Fy\n1,2\n3,4\n", "name the unit of Fx"),
        ("Fx,Fy\n1,2\n3,\n", "Fy is empty"),
        ("Fx,Fy\n1,2\n3,four\n", "four"),
    ],
)
def test_a_bad_table_file_is_refused(text, message, tmp_path):
    with pytest.raises((InputError, ValueError), match=message):
        from_file(tmp_path, text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one of"),
        ({"force": [1, 2], "cutter": DATA}, "exactly one of"),
        ({"cutter": DATA, "torque": 0}, "torque goes with force"),
        ({"forces": []}, "no rows"),
        ({"forces": [[1, 2]] * 4}, "has 4 rows"),
        ({"forces": [[1, 2], [1]]}, r"forces\[2\]"),
        ({"forces": "missing.csv"}, "missing.csv"),
        ({"cutter": DATA | {"diameter": 8}}, "cannot cut 10 mm wide"),
        ({"cutter": DATA | {"diameter": 0}}, "diameter of cut 1 must be positive"),
        ({"cutter": DATA | {"teeth": 0}}, "teeth of cut 1"),
        ({"cutter": DATA | {"milling": "climb"}}, "'up' or 'down'"),
        ({"cutter": DATA | {"angles": 2}}, "angles"),
        ({"cutter": DATA | {"axial_depth": 9}}, "axial_depth of cut 1 must be at most"),
        ({"cutter": DATA, "front": [[100, 40], [100, 30]]}, "swap its two points"),
        ({"cutter": DATA, "feed": [0, 0]}, "sweeps no area"),
        ({"force": [1, 2], "clearance": -1}, "clearance: must not be negative"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        FixtureSimulator(parse(FixtureSpec, loaded(**keys), "simulator")).check()
