"""A small file cannot make its reader build something large."""

import io
import json
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from surrofem.core.errors import InputError
from surrofem.core.files import read_arrays
from surrofem.surrogate.model import load_model
from surrofem.surrogate.storage import pack, unpack, write_archive

OLD = Path(__file__).with_name("models-v1")


def declared(shape, kind="<f8", body=b""):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"shape": shape, "descr": kind, "fortran_order": False})
    return buffer.getvalue() + body


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def described(content):
    return json.dumps({"format": "surrofem-model", "version": 1, "content": content})


def peak_of_refusal(path):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="damaged"):
            load_model(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "member",
    [
        declared((40_000_000, 0)),
        declared((0, 3000, 3000)),
        declared((40_000_000,), "<U0"),
        declared((40_000_000,), "|V0"),
        declared((40_000_000,), body=bytes(8)),
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    ],
    ids=["rows", "axes", "text", "void", "short", "header"],
)
def test_an_array_that_declares_more_than_it_holds_is_refused(tmp_path, member):
    table = {"table": {"a": {"array": "0"}}, "index": ["response", []]}
    path = zipped(tmp_path / "a.sfm", {"model.json": described(table), "0.npy": member})
    assert peak_of_refusal(path) < 2**20
    with pytest.raises(ValueError, match=r"0\.npy"):
        read_arrays(path)


def test_one_array_is_not_copied_into_many_columns(tmp_path):
    table = {"table": {f"c{at}": {"array": "0"} for at in range(1000)}, "index": ["response", []]}
    members = {"model.json": described(table), "0.npy": declared((50_000,), "|i1", bytes(50_000))}
    assert peak_of_refusal(zipped(tmp_path / "a.sfm", members)) < 2**21


def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused(tmp_path):
    members = {"model.json": described(None), "0.npy": declared((2**27,), "|i1", bytes(2**27))}
    assert peak_of_refusal(zipped(tmp_path / "a.sfm", members)) < 2**20
    assert peak_of_refusal(zipped(tmp_path / "b.sfm", {"model.json": described([[]] * 10**6)})) < 2**20


def test_a_process_of_more_settings_than_any_fit_has_is_refused(tmp_path):
    model = load_model(OLD / "gp.sfm")
    names, process = model.predictors[0]
    process = getattr(process, "parts", [process])[0]
    rows = np.ones((1, 5000), np.int8)
    process.__dict__.update(inputs=rows.T.repeat(process.inputs.shape[1], axis=1), weights=rows, scatter=rows)
    points = model.examples[:1]
    whole = {"model": replace(model, predictors=((names, process),)), "points": points, "expected": np.ones((3, 1, 1))}
    content, arrays = pack(whole)
    write_archive(tmp_path / "a.sfm", {"content": content}, arrays, False)
    assert peak_of_refusal(tmp_path / "a.sfm") < 2**21


def test_true_arrays_and_a_model_that_was_zipped_again_open(tmp_path):
    arrays = {"mask": np.ones((80, 10**5), bool), "none": np.zeros((40, 0)), "text": np.array("ab"), "f": np.eye(3).T}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    np.testing.assert_equal(read_arrays(tmp_path / "a.npz"), arrays)
    with zipfile.ZipFile(OLD / "field.sfm") as old:
        path = zipped(tmp_path / "a.sfm", {name: old.read(name) for name in old.namelist()})
    assert repr(load_model(path)) == repr(load_model(OLD / "field.sfm"))


def test_an_array_counts_as_often_as_it_is_named():
    array = np.zeros(100_000)
    assert len(unpack(*pack([array] * 100))) == 100
    with pytest.raises(ValueError, match="share"):
        unpack(*pack([array] * 10_000))
