"""Files of format version 1 open and predict as they did when they were written."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from surrofem.surrogate.model import load_model
from surrofem.surrogate.registry import LEARNERS

FOLDER = Path(__file__).with_name("models-v1")


@pytest.mark.parametrize("name", LEARNERS)
def test_each_kind_of_model_predicts_what_it_did(name):
    expected, model = pd.read_csv(FOLDER / f"{name}.csv"), load_model(FOLDER / f"{name}.sfm")
    pd.testing.assert_frame_equal(model.predict(expected[list(model.space)]), expected, rtol=1e-5, atol=1e-5)


def test_opening_needs_no_training_library():
    code = (
        "import sys; from surrofem.surrogate.model import load_model\n"
        "print(len([load_model(path) for path in sys.argv[1:]]), *{'torch', 'catboost', 'sklearn'} & set(sys.modules))"
    )
    found = subprocess.run([sys.executable, "-c", code, *FOLDER.glob("*.sfm")], capture_output=True, text=True)
    assert found.stdout.split() == [str(len(LEARNERS))], found.stderr


def test_a_file_without_margins_has_those_of_the_fixture_and_a_new_one_keeps_its_own(tmp_path):
    model = load_model(FOLDER / "polynomial.sfm")
    assert model.margins == ("min_reaction_N", "slip_margin_N", "min_clamp_force_N")
    replace(model, margins=("gap",)).save(tmp_path / "new.sfm")
    assert load_model(tmp_path / "new.sfm").margins == ("gap",)
