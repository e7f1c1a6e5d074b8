import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from surrofem.cli.studies import solve
from surrofem.core.errors import InputError
from surrofem.core.reading.roles import bookkeeping
from surrofem.core.tables import read_table
from surrofem.report.drawing.symbols import datum_of
from surrofem.report.fixture.viewer import finished_surface
from surrofem.study.layout import findings_of
from surrofem.study.study import load

TRAY = """
title = "Tray"
[factors]
Sx = { low = 106, high = 214, unit = "mm" }
F = { low = 1, high = 9000, unit = "N" }
[simulator]
kind = "fixture"
tolerance_um = 12
locators = [
  { name = "A1", at = [110, 8, 0], diameter = 10, friction = 0.2 },
  { name = "A2", at = [210, 8, 0], diameter = 10, friction = 0.2 },
  { name = "A3", at = [160, 52, 0], diameter = 10, friction = 0.2 },
  { name = "B1", at = [120, 0, 8], diameter = 8 },
  { name = "B2", at = [200, 0, 8], diameter = 8 },
  { name = "C", at = [220, 30, 8], diameter = 8 },
]
clamps = [
  { name = "S1", at = ["Sx", 54, 24], size = [10, 10], force = "F" },
  { name = "S2", at = [110, 20, 24], size = [12, 12], force = "F" },
  { name = '<b>"S3', at = [210, 20, 24], size = [12, 12], force = "F" },
]
cuts = [{ front = [[140, 4], [140, 8]], feed = [40, 0], depth = 12, steps = 2, force = [-80, -150, 40] }]
[simulator.part]
outline = [[100, 0], [220, 0], [220, 60], [100, 60]]
thickness = 24
pockets = [{ outline = [[120, 8], [200, 8], [200, 48], [120, 48]], floor = 4 }]
youngs_modulus = 71000
poisson_ratio = 0.33
[simulator.mesh]
size = 20
"""
LAYOUTS = "Sx,F,Layout\n160,1000,01\n170,1500,1.10\n160,2,1.1\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("tray") / "tray.toml").write_text(TRAY)
    path.with_name("layouts.csv").write_text(LAYOUTS)
    return path


@pytest.fixture(scope="module")
def study(path):
    return load(path)


def test_three_layouts_keep_their_labels_side_by_side(path, study, tmp_path, capsys, read):
    solve(str(path), layouts=path.with_name("layouts.csv"), output=tmp_path, as_json=True)
    rows = json.loads(capsys.readouterr().out)["layouts"]
    assert [(row["label"], row["holds"]) for row in rows] == [("01", True), ("1.10", True), ("1.1", False)]
    weak, strong = (rows[at]["assessment"]["clamp_window"]["low"] * rows[at]["F"] for at in (2, 0))
    assert weak == pytest.approx(strong, rel=2e-3)
    simulated = study.simulate(path.with_name("layouts.csv"), tmp_path / "runs", workers=1)
    assert [row["surface_error_um"] for row in rows] == pytest.approx(simulated["surface_error_um"].tolist())
    for file, column in (("compared.csv", "label"), ("runs/results.csv", "Layout")):
        assert (
            pd.read_csv(tmp_path / file, dtype=str)[column].tolist()
            == simulated["Layout"].tolist()
            == ["01", "1.10", "1.1"]
        )
    assert "label" in bookkeeping(read_table(tmp_path / "compared.csv"), [])[0]  # so `fit` takes it for no factor
    text = read(tmp_path / "compared.html")
    assert "01\t1.10\t1.1" in text
    assert text.count("Set-up sheet: ") == 3
    assert text.count("Do not use") == 1


def test_labels_from_python(study):
    table = study.compare({"=today": {"Sx": 160, "F": 1000}, 7: {"Sx": 106, "F": 1000}})
    assert table["label"].tolist() == ["=today", "7"]
    with pytest.raises(InputError, match="two layouts have the label 'a'"):
        study.compare(pd.DataFrame({"variant": ["a", "a"], "Sx": 160, "F": 1000}))


def test_the_window_ends_where_the_layout_fails(study):
    window = study.assess(study.solve(Sx=160, F=1000), False).window
    assert (window.below, window.above) == ("lets go", "misses the tolerance")
    # Holding at 1.5 times the cutter's loads is holding at the loads themselves with clamps 1.5 times weaker.
    forces = 1000 * np.array([window.low / 1.5 * 0.995, window.low / 1.5 * 1.001, window.high, window.high * 1.005])
    table = study.simulate(pd.DataFrame({"Sx": 160, "F": forces}), workers=1)
    assert table["holds"].tolist() == [False, True, True, True]
    assert table["surface_error_um"][2] <= 12 < table["surface_error_um"][3]


def test_the_sheet_measures_from_the_locators_corner_and_the_solid_turns(path, study, tmp_path, read, browser):
    solution = study.solve(Sx=160, F=1000)
    assert datum_of(solution.layout).tolist() == [220, 0, 0]
    points, errors, triangles = finished_surface(solution)
    profile = study.assess(solution, False).profile["error_um"]
    assert errors[np.abs(errors).argmax()] == pytest.approx(profile[profile.abs().idxmax()])
    sides = np.diff(points[np.reshape(triangles, (-1, 3))], axis=1)
    assert np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2 == pytest.approx(40 * 12)

    solve(str(path), ["Sx=160", "F=1000"], output=tmp_path)
    assert "A1\tlocator\t-110\t8\t0" in read(tmp_path / "sheet.html").replace("\N{MINUS SIGN}", "-")
    canvas = browser.find_element(By.TAG_NAME, "canvas")

    def picture():
        return browser.execute_async_script(
            "requestAnimationFrame(() => arguments[1](arguments[0].toDataURL()))", canvas
        )

    seen = [picture()]
    canvas.send_keys(Keys.ARROW_LEFT)
    seen.append(picture())
    ActionChains(browser).drag_and_drop_by_offset(canvas, 60, -20).perform()
    assert len({*seen, picture()}) == 3
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("pads", ["right", "misspelt", "absent"])
def test_the_faces_are_drawn_whatever_the_pads(pads, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    absent = TRAY[: TRAY.index("locators")] + TRAY[TRAY.index("[simulator.part]") :]
    Path("tray.toml").write_text({"right": TRAY, "misspelt": TRAY.replace("diameter", "dia"), "absent": absent}[pads])
    if pads == "right":
        solve("tray.toml", as_json=True)
        faces = json.loads(capsys.readouterr().out)["faces"]
        assert len(faces) == 11
        assert sum(face["area_mm2"] for face in faces) == pytest.approx(2 * 7200 + 360 * 24 + 240 * 20)
        volume = sum(face["area_mm2"] * np.dot(face["at"], face["outward"]) for face in faces) / 3
        assert volume == pytest.approx(7200 * 24 - 3200 * 20)
    else:
        with pytest.raises(InputError, match="locators"):
            solve("tray.toml")
        assert "[0, 0, -1]" in capsys.readouterr().out
    assert Path("tray-results/part.png").read_bytes().startswith(b"\x89PNG")


LINK = """
[simulator]
kind = "fixture"
locators = [
  { name = "round", kind = "pin", centre = [0, 0, 5], length = 10, diameter = 10, clearance = 0.01 },
  { name = "diamond", kind = "diamond pin", centre = [80, 0, 5], length = 10, diameter = 10, clearance = 0.01 },
  { name = "parallel", kind = "flat", at = [40, 0, 0], size = [56, 20], friction = 0.2, cells = 6 },
]
clamps = [
  { name = "S1", at = [20, 0, 10], size = [10, 10], force = 2000 },
  { name = "S2", at = [60, 0, 10], size = [10, 10], force = 2000 },
]
cuts = [{ along = "outline", diameter = 10, depth = 6, steps = 5, force = [30, 80, -10] }]
[simulator.part]
outline = [[0, -15], [80, -15, 15], [95, 0, 15], [80, 15], [0, 15, 15], [-15, 0, 15]]
holes = [{ centre = [0, 0], diameter = 10 }, { centre = [80, 0], diameter = 10 }]
thickness = 10
youngs_modulus = 71000
poisson_ratio = 0.33
residual_stress = { z = [0, 5, 10], xx = [20, -20, 20] }
[simulator.mesh]
size = 14
"""
PLATE = """
[simulator]
kind = "fixture"
locators = [
  { name = "jaw", kind = "flat", edge = [[0, 0], [100, 0]], at = 50, width = 60, friction = 0.3, cells = 4 },
  { name = "round", kind = "pin", centre = [20, 20], diameter = 10, clearance = 0.1 },
]
clamps = [{ name = "S", edge = [[0, 40], [100, 40]], at = 50, width = 10, force = 2000 }]
cuts = [{ path = [[105, 10], [105, 35]], diameter = 10, steps = 4, finishing = true, force = [30, 80] }]
[simulator.part]
outline = [[0, 0], [100, 0], [100, 40], [0, 40]]
holes = [{ centre = [20, 20], diameter = 10 }]
thickness = 10
youngs_modulus = 71000
poisson_ratio = 0.33
[simulator.mesh]
size = 10
"""


@pytest.mark.parametrize("text", [LINK, PLATE], ids=["solid", "plane"])
def test_a_report_has_tool_paths_and_whole_elements(text, tmp_path, read):
    (tmp_path / "study.toml").write_text(text)
    study = load(tmp_path / "study.toml")
    solution = study.solve()
    assessment, layout = study.assess(solution, False), solution.layout
    page = read(findings_of(study, solution, assessment))
    assert "1, finishing\t10\t" in page
    assert "round\tpin\t" in page
    assert "(1)" not in page
    assert datum_of(layout).tolist() == ([0, 0, 0] if text == LINK else [20, 20])
    assert ("Flatness after release" in page) == ("residual stress" not in page) == (text == LINK)
    if text == PLATE:  # the tool goes up the right-hand side, and pushes into it
        assert layout.force_on_part(layout.model.states[1]) == pytest.approx([-80, 30])
    else:
        assert np.abs(finished_surface(solution)[1]).max() == pytest.approx(solution.responses["surface_error_um"])
