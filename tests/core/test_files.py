import numpy as np
import pandas as pd
import pytest

from surrofem.core.errors import InputError
from surrofem.core.files import LEDGER, check_replaceable, output
from surrofem.core.tables import read_table, write_table


def write(path, text, force=False):
    with output(path, force) as scratch:
        scratch.write_text(text)


def test_our_own_file_is_replaced(tmp_path):
    path = tmp_path / "new" / "plan.csv"
    write(path, "one")
    write(path, "two")
    assert path.read_text(encoding="utf-8") == "two"
    assert {file.name for file in path.parent.iterdir()} == {"plan.csv", LEDGER}


@pytest.mark.parametrize(("ours", "cause"), [(True, "was edited"), (False, "was not written by")])
def test_a_users_work_is_kept_unless_forced(tmp_path, ours, cause):
    path = tmp_path / "plan.csv"
    if ours:
        write(path, "empty sheet")
    path.write_text("a week of work")
    with pytest.raises(InputError, match=cause):
        write(path, "new")
    assert path.read_text(encoding="utf-8") == "a week of work"
    write(path, "new", force=True)
    assert path.read_text(encoding="utf-8") == "new"


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    write(path := tmp_path / "plan.csv", "old")
    with pytest.raises(KeyboardInterrupt), output(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text(encoding="utf-8") == "old"
    assert {file.name for file in tmp_path.iterdir()} == {"plan.csv", LEDGER}


def test_folders_and_files_are_not_confused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a folder"):
        check_replaceable(tmp_path, force=True)
    with pytest.raises(InputError, match="where a folder is needed"):
        check_replaceable(tmp_path / "file" / "plan.csv")


def test_a_table_keeps_every_digit(tmp_path):
    table = pd.DataFrame({"x": np.random.default_rng(0).random(200), "größe": "µ"})
    write_table(table, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.csv").reset_index(drop=True), table, check_exact=True)


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot read"):
        read_table(tmp_path / "absent.csv")
