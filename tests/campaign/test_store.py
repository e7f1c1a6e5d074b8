import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surrofem
from surrofem.campaign.keys import run_keys

STORED = Path(__file__).parent / "store-v1"
MODEL = """
import random

def simulate(x, shape, seed):
    noise = random.Random(seed).random()
    return {"y": x * x + (shape == "=b"), "noise": noise, "curve": [x] * (2 + (x > 0.5))}
"""


def python_study(folder, model=MODEL, simulator=""):
    (folder / "model.py").write_text(model)
    (folder / "own.toml").write_text(
        '[factors]\nx = { low = 0, high = 1 }\nshape = { levels = ["NA", "=b"] }\n'
        f'[design]\nruns = 12\n[simulator]\nkind = "python"\nfunction = "model.py:simulate"\n{simulator}'
    )
    return folder / "own.toml"


def solved_now(cli, *words):
    done = cli("simulate", *words, "-o", "out", "--json")
    assert done.code == 0, done.err
    return done.json["solver_runs"]


def test_only_new_points_are_solved(cli, plate):
    assert solved_now(cli, plate(), "--runs", 50) == 50
    first = Path("out/results.csv").read_bytes()
    assert solved_now(cli, plate(), "--runs", 50) == 0
    assert Path("out/results.csv").read_bytes() == first
    assert solved_now(cli, plate(), "--runs", 80) == 30
    plan = surrofem.load(plate()).design(82).iloc[[81, 3, 81, 80, 3]]
    results = surrofem.load(plate()).simulate(plan, "out")
    pd.testing.assert_frame_equal(results, surrofem.load(plate()).simulate(plan), rtol=1e-9)
    assert solved_now(cli, plate(), "--runs", 83) == 1


def test_a_changed_model_gets_its_own_runs_and_leaves_the_old(cli, plate):
    assert solved_now(cli, plate(), "--runs", 20) == 20
    thin = pd.read_csv("out/results.csv")
    assert solved_now(cli, plate(("thickness = 10", "thickness = 20")), "--runs", 20) == 20
    thick = pd.read_csv("out/results.csv")
    np.testing.assert_allclose(thick["max_deformation_um"], thin["max_deformation_um"] / 2)
    same = plate(("thickness = 10", "thickness = 10.0  # a comment"), (">= 10", ">= 25"))
    assert solved_now(cli, same, "--runs", 20) == 0


def test_the_plan_is_stored_not_regenerated(cli, plate, monkeypatch):
    solved_now(cli, plate(), "--runs", 20)
    monkeypatch.setattr("surrofem.doe.plans.random_stream", lambda seed, purpose: np.random.default_rng(99))
    assert solved_now(cli, plate(), "--runs", 20) == 0


@pytest.mark.parametrize(("keys", "runs"), [("", 1), ("noisy = true", 3)])
def test_replicates_are_separate_runs_only_if_noisy(cli, tmp_path, keys, runs):
    study = surrofem.load(python_study(tmp_path, simulator=keys))
    plan = pd.DataFrame({"x": [0.5] * 3, "shape": "NA"})
    results = study.simulate(plan, "out")
    assert results["noise"].nunique() == runs
    pd.testing.assert_frame_equal(study.simulate(plan), results)


def test_fresh_reports_what_differs(cli, tmp_path):
    offset = tmp_path / "offset"
    offset.write_text("0")
    model = f"def simulate(x, shape):\n    return {{'y': x + (x > 0.5) * float(open({str(offset)!r}).read())}}"
    study = python_study(tmp_path, model)
    solved_now(cli, study)
    assert cli("simulate", study, "-o", "out", "--fresh", "--json").json["differences"]["differ"] == 0
    offset.write_text("0.25")
    differences = cli("simulate", study, "-o", "out", "--fresh", "--json").json["differences"]
    results = pd.read_csv("out/results.csv")
    assert differences["first_rows"] == list(results.index[results["x"] > 0.5] + 1)
    assert differences["largest_change"]["y"] == pytest.approx(0.25)
    np.testing.assert_allclose(results["y"], results["x"] + 0.25 * (results["x"] > 0.5))


def test_a_run_without_an_output_that_most_have_is_failed_and_retried(cli, tmp_path):
    model = "def simulate(x, shape):\n    return {'a': x} | ({'b': x} if x > 0.3 else {'rare': 1})"
    solved_now(cli, python_study(tmp_path, model))
    results = pd.read_csv("out/results.csv")
    assert list(results["status"]) == ["ok" if x > 0.3 else "failed" for x in results["x"]]
    assert set(results["reason"].dropna()) == {"the output 'b' is missing"}
    assert cli("status", "out", "--json").json["failed"] == (results["x"] <= 0.3).sum()


@pytest.mark.parametrize("pattern", ["models/*/*/*.parquet", "plans/*.parquet", "campaigns/*.json", "models/*/*.npz"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_truncated_store_file_is_made_again(cli, plate, pattern, share):
    solved_now(cli, plate(), "--runs", 20, "--fields")
    expected = pd.read_csv("out/results.csv")
    victim = max(Path("out/surrofem-store").glob(pattern))
    victim.write_bytes(victim.read_bytes()[: int(share * victim.stat().st_size)])
    assert cli("status", "out").code in (0, 1, 2)
    done = cli("simulate", plate(), "--runs", 20, "--fields", "-o", "out")
    assert done.code == 0 and "damaged" in done.err
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv"), expected, rtol=1e-9)


def test_a_flipped_bit_is_never_a_result(cli, plate):
    solved_now(cli, plate(), "--runs", 60)
    expected = pd.read_csv("out/results.csv")
    part = max(Path("out/surrofem-store").glob("models/*/*/*.parquet"))
    data = bytearray(part.read_bytes())
    data[data.index(np.float64(pd.read_parquet(part)["max_deformation_um"][5]).tobytes()) + 6] ^= 1
    part.write_bytes(data)
    assert solved_now(cli, plate(), "--runs", 60) == 60
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv"), expected, rtol=1e-9)


def test_other_peoples_files_are_left_alone(cli, plate):
    Path("out/runs").mkdir(parents=True)
    theirs = {Path("out", name): name for name in ("notes.txt", "results.csv", "runs/1.csv")}
    for path, text in theirs.items():
        path.write_text(text)
    done = cli("simulate", plate(), "-o", "out")
    assert done.code == 2 and "was not written by surrofem" in done.err
    assert {path: path.read_text(encoding="utf-8") for path in theirs} == theirs
    assert cli("simulate", plate(), "-o", "out", "--force").code == 0
    assert Path("out/notes.txt").read_text(encoding="utf-8") == "notes.txt" and Path("out/runs/1.csv").exists()


def test_until_holding_stops_at_the_last_row_needed(plate):
    study = surrofem.load(plate())
    results = study.simulate(runs=100, until_holding=True)
    assert results["holds"].sum() == 100 and results["holds"].iloc[-1]
    pd.testing.assert_frame_equal(results[list(study.space)], study.design(len(results)))


def test_until_holding_gives_up_when_nothing_holds(cli, plate):
    done = cli("simulate", plate(("force = [-100, -286]", "force = [900, 900]")), "--until-holding", "-o", "out")
    assert done.code == 1 and "too few" in done.err


def test_exported_fields_give_the_responses(cli, plate):
    solved_now(cli, plate(), "--runs", 30)
    assert "no fields" in cli("export", "out", "-o", "data.npz").out
    solved_now(cli, plate(), "--runs", 30, "--fields")
    done = cli("export", "out", "-o", "data.npz", "--holding", "--json")
    data, results = np.load("data.npz"), pd.read_csv("out/results.csv").query("holds")
    assert done.json["bytes"] == pytest.approx(Path("data.npz").stat().st_size, rel=0.05)
    np.testing.assert_allclose(data["inputs"], results[data["input_names"]])
    np.testing.assert_allclose(data["responses"], results[data["response_names"]])
    lengths = np.linalg.norm(data["field_displacement_um"], axis=-1)[:, data["mask_displacement_um"]]
    np.testing.assert_allclose(lengths.max(axis=1), results["max_deformation_um"])
    np.testing.assert_allclose(data["field_reaction_N"].min(axis=(1, 2)), results["min_reaction_N"])
    assert data["mesh_nodes_mm"].shape == (60, 2) and data["mesh_live_cells"].sum(axis=1)[[0, -1]].tolist() == [42, 32]


def test_vectors_of_different_lengths_are_padded(cli, tmp_path):
    solved_now(cli, python_study(tmp_path), "--fields")
    cli("export", "out", "-o", "data.npz")
    data = np.load("data.npz")
    x, shape = data["inputs"].T
    np.testing.assert_array_equal(data["field_curve"], np.column_stack([x, x, np.where(x > 0.5, x, np.nan)]))
    np.testing.assert_allclose(data["responses"][:, 0], x * x + (data["levels_shape"][shape.astype(int)] == "=b"))
    assert "'=b" in Path("out/results.csv").read_text(encoding="utf-8")


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0.0, -0.0, 1.0, 1 + 2e-16, 2.0]), st.integers(0, 2), st.sampled_from("ab"))))
def test_keys_tell_points_apart_whatever_the_order_of_columns(rows):
    points = pd.DataFrame(rows, columns=["x", "y", "z"])
    keys = run_keys([points], noisy=False)
    assert len(set(keys)) == len(set(rows)) == len(set(zip(keys, rows, strict=True)))
    np.testing.assert_array_equal(run_keys([points[["z", "y", "x"]].astype({"y": float})], noisy=False), keys)
    assert len(set(run_keys([points], noisy=True))) == len(rows)


@pytest.mark.parametrize(("name", "words"), [("fixture", ["--runs", 6, "--fields"]), ("python", ["--fields"])])
def test_a_store_of_format_1_opens_whole(cli, name, words):
    shutil.copytree(STORED / name, "kept")
    expected = pd.read_csv("kept/expected.csv")
    assert cli("status", "kept", "--json").json["done"] == len(expected)
    assert cli("export", "kept", "-o", "data.npz").code == 0
    data = np.load("data.npz")
    np.testing.assert_allclose(data["responses"], expected[data["response_names"]], rtol=1e-14)
    assert any(key.startswith("field_") for key in data)
    again = cli("simulate", "kept/study.toml", *words, "-o", "kept", "--json").json["solver_runs"]
    assert again == (6 if name == "fixture" else 0)  # the fixture solver has been revised since
    pd.testing.assert_frame_equal(pd.read_csv("kept/results.csv")[list(expected)], expected, check_like=True)


def test_a_newer_format_is_refused_untouched(cli, plate):
    solved_now(cli, plate(), "--runs", 4)
    manifest = next(Path("out/surrofem-store/campaigns").iterdir())
    manifest.write_text(json.dumps({"version": 2}))
    done = cli("simulate", plate(), "-o", "out")
    assert done.code == 2 and "upgrade" in done.err and manifest.exists()


def test_a_solver_without_lists_is_not_solved_again_for_its_fields(cli, tmp_path):
    study = python_study(tmp_path, "def simulate(x, shape):\n    return {'y': x}")
    assert [solved_now(cli, study, "--fields") for _ in range(2)] == [12, 0]


def test_a_removed_factor_does_not_become_a_response(cli, plate):
    solved_now(cli, plate(("[factors]", '[factors]\nbatch = { levels = ["a", "b"] }')), "--runs", 5)
    solved_now(cli, plate(), "--runs", 5)
    assert "batch" not in pd.read_csv("out/results.csv")


def test_a_run_that_leaves_out_holds_is_not_taken_to_lift_off(cli, tmp_path):
    solved_now(
        cli,
        python_study(tmp_path, "def simulate(x, shape):\n    return {'y': x, 'holds': False} if x < .5 else {'y': x}"),
    )
    results = pd.read_csv("out/results.csv")
    assert set(results.query("x >= 0.5")["reason"]) == {"the output 'holds' is missing"}


def test_a_module_found_by_an_absolute_path_is_in_the_fingerprint(cli, tmp_path):
    (tmp_path / "lib").mkdir()
    model = f"import sys\nsys.path.insert(0, {str(tmp_path / 'lib')!r})\nimport law\n"
    model += "simulate = lambda x, shape: {'y': law.K}"
    for value in (1, 22):
        (tmp_path / "lib" / "law.py").write_text(f"K = {value}")
        solved_now(cli, python_study(tmp_path, model))
        assert set(pd.read_csv("out/results.csv")["y"]) == {value}


def test_an_old_attempt_does_not_stand_in_for_a_fresh_run_that_failed(cli, tmp_path, monkeypatch):
    (tmp_path / "s.py").write_text("import os\nprint('y =', float(os.environ['ANSWER']))")
    (tmp_path / "s.toml").write_text(
        '[factors]\nx = { low = 0, high = 1 }\n[design]\nruns = 2\n[simulator]\nkind = "command"\n'
        'command = ["python", "s.py"]\noutputs = { y = "y = (.+)" }'
    )
    for answer, words in (("1", []), ("no licence", ["--fresh"]), ("2", [])):
        monkeypatch.setenv("ANSWER", answer)
        cli("simulate", "s.toml", "-o", "out", *words)
    assert list(pd.read_csv("out/results.csv")["y"]) == [2, 2]


@pytest.mark.parametrize("limit", [0.3, 0.45])
def test_a_stored_status_stays_when_a_command_is_repeated_or_its_plan_grows(cli, tmp_path, limit):
    study = python_study(
        tmp_path, f"def simulate(x, shape):\n    return {{'a': x}} | ({{'b': x}} if x > {limit} else {{}})"
    )
    plan = pd.DataFrame({"x": np.linspace(0, 1, 11), "shape": "NA"})
    longer = pd.concat([plan, plan.assign(x=plan["x"] / 7), plan.assign(x=plan["x"] / 9)], ignore_index=True)
    for table in (plan, plan, plan, longer, plan):
        statuses = surrofem.load(study).simulate(table, "out")["status"]
        assert list(statuses) == ["ok" if x > limit else "failed" for x in table["x"]]
        assert cli("status", "out", "--json").json["failed"] == (table["x"] <= limit).sum()


def test_an_output_that_later_runs_bring_does_not_fail_the_earlier_ones(tmp_path):
    study = python_study(tmp_path, "def simulate(x, shape):\n    return {'a': x} | ({'b': x} if x > 0.3 else {})")
    plan = pd.DataFrame({"x": np.linspace(0, 1, 11), "shape": "NA"})
    for table in (plan[:2], plan):
        assert list(surrofem.load(study).simulate(table, tmp_path / "out")["status"][:2]) == ["ok", "ok"]


@pytest.mark.parametrize("shape", [(100_000_000,), (40_000_000, 0)])
def test_a_layout_that_would_fill_the_memory_is_made_again(cli, plate, shape):
    solved_now(cli, plate(), "--runs", 4, "--fields")
    (path,) = Path("out/surrofem-store").glob("models/*/layout.npz")
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez_compressed(path, **arrays, mesh_extra=np.zeros(shape, bool))
    assert "damaged" in cli("simulate", plate(), "--runs", 4, "--fields", "-o", "out").err
    with np.load(path) as stored:
        assert set(stored) == set(arrays)
