import io
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

from surrofem.core.dataset import Dataset
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.surrogate import storage
from surrofem.surrogate.model import fit, load_model
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.scoring.metrics import half_width

SPACE = Space({"x": Factor(low=10, high=20, unit="mm"), "tool": Factor(levels=("a", "b")), "n": Factor(levels=(3,))})
UNITS = {"size/um": "um", "reaction": "N"}


def solved(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = SPACE.from_unit(rng.random((rows, 3)))
    size = np.sqrt(table["x"]) + (table["tool"] == "b") + 0.05 * rng.standard_t(4, rows)
    return table.assign(**{"size/um": size}, reaction=table["x"] - 14)


def fitted(table, name="svr", units=UNITS, **options):
    return fit(Dataset(table, SPACE, units, notes=("A note.",)), make_learner(name), **options)


@pytest.fixture(scope="module")
def model():
    return fitted(solved(40))


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.sfm")
    return tmp_path / "model.sfm"


def rewrite(path, change):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, change(name, content))


def test_predicting_again_replaces_the_predictions_and_keeps_the_index(model):
    table = solved(4, 1).set_axis(["a", "a", "c", "b"])
    predicted = model.predict(table)
    assert list(predicted.index) == ["a", "a", "c", "b"]
    pd.testing.assert_frame_equal(model.predict(predicted), predicted)


def test_rows_without_a_response_are_left_out_for_it_alone(model):
    padded = fitted(pd.concat([solved(5, 2).assign(reaction=np.nan), solved(40)]))
    assert padded.scores["rows"].tolist() == [45, 40]
    assert padded.predict(solved(9))["reaction_predicted"].equals(model.predict(solved(9))["reaction_predicted"])
    with pytest.raises(InputError, match="needs 3 rows with reaction, and the table has 2"):
        fitted(solved(4).assign(reaction=[1, 2, np.nan, np.nan]))


def test_a_response_that_predictions_would_overwrite_is_refused():
    with pytest.raises(InputError, match="reaction_low"):
        fitted(solved(9).assign(reaction_low=1.0), units={"reaction": "", "reaction_low": ""})


def test_validation_is_skipped_only_where_the_interval_does_not_need_it():
    assert fitted(solved(20), "polynomial", validate=False).scores is None
    model = fitted(solved(20), validate=False)
    held = model.held_out["reaction"]
    assert model.scores.loc["reaction", "mae"] == pytest.approx(abs(held.actual - held.predicted).mean())


def test_conformal_intervals_cover_heavy_tailed_noise():
    predicted = fitted(solved(500), units={"size/um": ""}).predict(solved(4000, 1))
    assert 0.92 < predicted["size/um"].between(predicted["size/um_low"], predicted["size/um_high"]).mean() < 0.975
    assert half_width(np.arange(1.0, 100)) == 95
    assert half_width(np.array([1, -1, 1, -1, np.nan])) == pytest.approx(2.776, abs=1e-3)  # Student's t


def test_a_single_setting_gives_its_mean_and_scatter():
    predicted = fitted(solved(1).iloc[[0] * 4].assign(reaction=[1.0, 3, 1, 3])).predict(solved(1)).iloc[0]
    assert predicted["reaction_low"] < 1 < predicted["reaction_predicted"] < 3 < predicted["reaction_high"]


def test_memory_grows_only_with_the_table(model):
    table = solved(200_000, 1)
    tracemalloc.start()
    predicted = model.predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(table)
    pd.testing.assert_frame_equal(predicted.tail(5), model.predict(table.tail(5)))


def test_the_file_is_reproducible_and_keeps_everything(model, path):
    fitted(solved(40)).save(again := path.with_name("again.sfm"))
    assert path.read_bytes() == again.read_bytes()
    loaded = load_model(path)
    assert (loaded.space, loaded.units, loaded.notes) == (SPACE, UNITS, ("A note.",))
    pd.testing.assert_frame_equal(loaded.scores, model.scores)
    json.loads(zipfile.ZipFile(path).read("model.json"), parse_constant=pytest.fail)


def test_saving_spares_a_file_of_the_users(model, tmp_path):
    (path := tmp_path / "model.sfm").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        model.save(path)
    assert path.read_text(encoding="utf-8") == "mine"
    model.save(path, force=True)
    assert load_model(path).responses == list(UNITS)


def test_missing_and_damaged_files_are_explained(path):
    whole = path.read_bytes()
    at = whole.index(b"\x93NUMPY") + 130
    for content in (b"", b"x,y\n1,2\n", whole[:500], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.sfm is not a surrofem model file, or is damaged"):
            load_model(path)
    with pytest.raises(InputError, match=r"other\.sfm: cannot read it"):
        load_model(path.with_name("other.sfm"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 1', b'"version": 2', "version 1, not 2; upgrade"),
        (b'"kind": "svr"', b'"kind": "pathlib:Path"', "no model part 'pathlib:Path'; upgrade"),
        (b'"degree"', b'"colour"', "no 'colour' in the model part 'svr'; upgrade"),
        (b'"rbf"', b'"linear"', "check predictions"),
        (b'"rbf"', b"[" * 40 + b"]" * 40, "nested 32 deep"),
        (b'"degree": 2,', b"", "damaged"),
    ],
)
def test_newer_and_altered_files_are_explained(path, old, new, message):
    rewrite(path, lambda name, content: content.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_pickled_arrays_are_not_opened(path):
    np.save(pickled := io.BytesIO(), np.array([0, 1, 2], dtype=object))
    rewrite(path, lambda name, content: pickled.getvalue() if name == "0.npy" else content)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_model_too_large_to_open_is_not_written(model, path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    for action in (load_model, model.save):
        with pytest.raises(InputError, match="this one is larger"):
            action(path)
