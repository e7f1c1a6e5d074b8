"""Names that look like markup, a formula or mathematics stay text, from the study file to every output."""

import base64
import csv
import itertools
import json
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

from surrofem.cli import main

NAMES = SCRIPT, FORMULA, MATHS = "<script>alert(1)</script>", "=1+1", "$x_{"
S, F, M = map(json.dumps, NAMES)
MEASURED = f"""
title = {json.dumps(" ".join(NAMES))}
[data]
table = "runs.csv"
confirmation = "later.csv"
[factors]
{S} = {{ low = 0, high = 2, unit = {M} }}
{M} = {{ low = 0, high = 2, unit = {F} }}
{F} = {{ levels = [{S}, {F}, {M}] }}
[responses]
"=2+2 $y_{{$ <b>" = {{ unit = {S}, goal = "minimize" }}
[design]
kind = "full-factorial"
[surrogate]
model = "polynomial"
[optimize]
method = "grid"
levels = 5
[[trials]]
name = {S}
model = "polynomial"
paper_folds = 3
repeats = 1
[[searches]]
name = {F}
trial = {S}
budget = 200
[explain]
methods = ["sobol", "shap"]
equations = ["surrogate"]
[paper]
citation = {S}
notes = [{M}]
[[paper.figures]]
label = {F}
unit = {M}
note = {S}
published = 0.987654
trial = {S}
response = "=2+2 $y_{{$ <b>"
metric = "r2"
"""


def command(*words):
    with mock.patch("sys.argv", ["surrofem", *words]), pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code


def check_outputs(folder, read, browser):
    """Gives the page's text, having checked the page, its figures and every table in `folder`."""
    text = read(folder / "out" / "report.html", unfold=True)
    assert browser.title == " ".join(NAMES)
    assert not browser.find_elements("css selector", "main script, b")
    sources = browser.execute_script("return [...document.images].map(image => image.src)")
    drawings = [ElementTree.fromstring(base64.b64decode(one.split(",")[1])) for one in sources if "svg" in one[:20]]
    assert not any(element.tag.endswith("script") for drawing in drawings for element in drawing.iter())
    labels = "\n".join(label.text or "" for drawing in drawings for label in drawing.findall(".//{*}text"))
    assert all(name in text and name in labels for name in NAMES)
    assert "\\$" not in labels + text

    command("design", "study.toml", "-o", "out/plan.xlsx")
    cells = [cell for sheet in openpyxl.load_workbook("out/plan.xlsx") for row in sheet for cell in row]
    assert set(NAMES) <= {cell.value for cell in cells}
    assert not any(cell.data_type == "f" for cell in cells)
    tables = list((folder / "out").rglob("*.csv"))
    assert "best.csv" in [path.name for path in tables]
    for path in tables:
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path
    return text


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_measured_study(folder, read, browser):
    runs = pd.DataFrame(itertools.product([0, 1, 2], [0, 1, 2], NAMES), columns=[SCRIPT, MATHS, FORMULA])
    truth = 1 + 3 * runs[SCRIPT] + runs[MATHS] + (runs[FORMULA] != FORMULA)
    runs["=2+2 $y_{$ <b>"] = truth + np.random.default_rng(0).normal(0, 0.05, len(runs))
    runs.to_csv("runs.csv", index=False)
    runs.tail(2).to_csv("later.csv", index=False)
    Path("study.toml").write_text(MEASURED, encoding="utf-8")
    command("run", "study.toml", "-o", "out", "--workers", "1")
    text = check_outputs(folder, read, browser)

    def cells(section):
        rows = browser.find_elements("css selector", f"#{section} table:first-of-type tbody tr")
        return [[cell.text for cell in row.find_elements("css selector", "th, td")] for row in rows]

    sections = " ".join(section.get_attribute("id") for section in browser.find_elements("tag name", "section"))
    assert sections == (
        "trust best paper plan analyses learning confirmation trials explanations surfaces searches "
        "alternatives equations reproduce"
    )
    assert "This is a prediction." in text and "The confirmation run" in text
    assert float(cells("best")[-1][1]) == pytest.approx(1, abs=0.1)
    assert cells("paper")[0][:2] == [f"{FORMULA} ({MATHS}) [1]", "0.987654"]
    assert cells("explanations")[0][0] == SCRIPT
    assert cells("searches")[0][0] == FORMULA


def test_a_fixture_study(folder, read, browser):
    command("init", "fixture", ".")
    study = Path("study.toml").read_text(encoding="utf-8")
    study = f"title = {json.dumps(' '.join(NAMES))}\n" + study[study.index("[factors]") :]
    for old, new in zip(("L1", "L2", "C2"), (S, F, M), strict=True):
        study = study.replace(f'"{old}"', new).replace(f"\n{old} = ", f"\n{new} = ")
    study = study.replace('"quad8"', '"quad4"').replace("size = 3.75", "size = 15").replace("runs = 64", "runs = 20")
    study += "budget = 2000\n[surrogate]\nmodel = 'polynomial'\nvalidation_runs = 16\n"
    study += f"[[searches]]\nname = {S}\nbudget = 200\n"
    Path("study.toml").write_text(study, encoding="utf-8")
    command("run", "study.toml", "-o", "out", "--workers", "1")
    text = check_outputs(folder, read, browser)
    assert f"Reactions: {SCRIPT} " in text
    assert "the solver then ran the optimum" in text
