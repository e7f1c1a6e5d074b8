"""Tables as spreadsheets and statistics programs leave them read like the plain table."""

import itertools
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from surrofem.core.dataset import load_dataset
from surrofem.core.errors import InputError
from surrofem.core.tables import read_table

RA = [3.91, 4.19, 4.73, 5.01, 5.47, 5.82, 4.37, 4.65, 5.06, 5.34, 5.87, 6.2, 4.58, 4.99, 5.44, 5.76, 6.27, 6.58]
FACTORS = ["speed", "feed", "depth"]
PLAIN = pd.DataFrame(itertools.product([800, 1200, 1600], [0.1, 0.2, 0.3], [1, 2]), columns=FACTORS).assign(Ra=RA)
NUMBERED = PLAIN.assign(Run=range(1, 19))[["Run", *PLAIN]]
NAMED = NUMBERED.assign(Run=[f"T-{run}" for run in NUMBERED["Run"]])
L9 = pd.DataFrame([(a, b, (a + b) % 3, (a + 2 * b) % 3) for a in range(3) for b in range(3)], columns=[*"abcd"]) + 1
L8 = pd.DataFrame([(a, b, c, a ^ b ^ c, a ^ b) for a, b, c in itertools.product([0, 1], repeat=3)], columns=[*"abcde"])


def text(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def load(folder, content, name="runs.csv", response="Ra", **options):
    (folder / name).write_text(content, encoding="utf-8")
    return load_dataset(folder / name, response, **options)


def assert_same(data, table=PLAIN):
    assert data.table.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    ("table", "below"),
    [
        (NUMBERED, "Average,1200,0.20,1.5,5.236\nSt. Dev.,336.1,0.084,0.51,0.756\n"),
        (NUMBERED, "Moyenne,1200,0.2,1.5,5.24\n"),
        (NUMBERED, "平均,1200,0.2,1.5,5.2\n标准差,336,0.08,0.5,0.8\n"),
        (NUMBERED, "Мин,800,0.1,1,3.91\nПик,1600,0.3,2,6.58\n"),
        (NUMBERED, "Somme,21600,3.6,27,94.24\nSpec,0,0,0,6\n"),
        (NUMBERED, "σ,326.6,0.0816,0.5,0.81\n"),  # noqa: RUF001
        (NUMBERED, ",1200,0.2,1.5,5.24\n"),
        (NUMBERED, "9.5,1200,0.2,1.5,5.24\n"),
        (NUMBERED, ",,,Promedio,5.24\n"),
        (NAMED, "Gemiddelde,1200,0.2,1.5,5.24\n"),
        (PLAIN, "1200,0.2,1.5,5.236\n"),
        (PLAIN, "1200,0.2,1.5,5.24\n336.07,0.08,0.51,0.76\n"),
        (PLAIN, "21600,3.6,27,94.24\n"),
        (PLAIN, ",,,5.24\n"),
    ],
)
def test_summaries_are_not_runs(tmp_path, table, below):
    assert_same(data := load(tmp_path, text(table) + below))
    assert re.match(r"Left out .* lines? 20", data.notes[0])


@pytest.mark.parametrize("label", ["Zwischenwert", "", None])
@pytest.mark.parametrize("statistic", ["mean", "sum"])
def test_subtotals_are_not_runs(tmp_path, label, statistic):
    parts = []
    for speed, group in NUMBERED.groupby("speed"):
        subtotal = {**group.agg(statistic).round(3), "Run": label, "speed": speed}
        parts += [group.astype(object), pd.DataFrame([subtotal])]
    table = pd.concat([*parts, pd.DataFrame([{**NUMBERED.agg(statistic).round(3), "Run": label}])])
    assert_same(load(tmp_path, text(table[list(PLAIN)] if label is None else table, sep=";")))


@pytest.mark.parametrize(
    ("table", "below", "run"),
    [
        (NUMBERED, "19,1200,0.2,1.5,5.24\n", [1200, 0.2, 1.5, 5.24]),
        (NUMBERED, "7b,1200,0.2,1.5,5.24\n", [1200, 0.2, 1.5, 5.24]),
        (NUMBERED, "repeat,1600,0.3,2,6.58\n", [1600, 0.3, 2, 6.58]),
        (NUMBERED, "Mitte,1200,0.2,1.5,5.19\n", [1200, 0.2, 1.5, 5.19]),
        (NUMBERED, ",1200,0.2,1.5,5.19\n", [1200, 0.2, 1.5, 5.19]),
        (NUMBERED, "Media,1200,0.2,1.5,5.236\nConferma,900,0.1,1,3.88\n", [900, 0.1, 1, 3.88]),
        (NAMED, "T-19,1200,0.2,1.5,5.24\nMedia,1200,0.2,1.5,5.236\n", [1200, 0.2, 1.5, 5.24]),
        (PLAIN, "1200,0.2,1.5,5.24\n", [1200, 0.2, 1.5, 5.24]),
    ],
)
def test_runs_that_resemble_summaries_stay(tmp_path, table, below, run):
    assert load(tmp_path, text(table) + below).table.to_numpy().tolist() == [*PLAIN.to_numpy().tolist(), run]


def test_no_plan_loses_a_run(tmp_path):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = np.array([*itertools.product([-1, 1], repeat=(count := 2 + seed % 3)), *[[0] * count] * (1 + seed % 4)])
        x = rng.permutation(x) if seed % 5 == 0 else rng.integers(1, 6, x.shape) if seed % 5 == 1 else x
        table = pd.DataFrame(x * rng.integers(1, 9, count) + 10.5, columns=[*"abcd"][:count])
        noise = rng.choice([0, 0.02, 1]) * rng.normal(size=len(x))
        table = table.assign(y=(table.sum(axis=1) + noise).round(seed % 3), z=table["a"] * table["b"])
        if seed % 2:
            table.insert(0, "metal", rng.choice(["iron", "copper", "brass"], len(x)))
        (path := tmp_path / "plan.csv").write_text(text(table))
        assert len(read_table(path)) == len(table), seed


@pytest.mark.parametrize(
    ("head", "start", "block"),
    [
        ("C1,C2,C3,C4,C5,C6\nStdOrder,RunOrder,speed,feed,depth,Ra\n", "{0},{0}", None),
        (
            "C1,C2,C3,C4,C5,C6,C7,C8-T,C9\nStdOrder,RunOrder,PtType,CenterPt,Blocks,speed,feed,depth,Ra\n",
            "{0},{0},1,1,{1}",
            "Blocks",
        ),
        (
            ",,,Factor 1,Factor 2,Factor 3,Response 1\n"
            "Std,Run,Space Type,A:speed,B:feed,C:depth,Ra\n,,,rpm,mm/rev,mm,um\n",
            "{0},{0},Edge{1}",
            None,
        ),
        (
            ",,,,Factor 1,Factor 2,Factor 3,Response 1\n"
            "Group,Block,Run,Build Type,a:speed,B:feed,C:depth,R1:Ra\n,,,,,,,microns\n",
            "{1},Day {1},{0},Model{1}",
            "Block",
        ),
        ("Versuch,A: speed,B: feed,C: depth,Ra\n", "{0}", None),
    ],
)
def test_exports(tmp_path, head, start, block):
    lines = text(PLAIN, header=False).splitlines()
    content = head + "".join(f"{start.format(at + 1, at // 9 + 1)},{line}\n" for at, line in enumerate(lines))
    data = load(tmp_path, content)
    assert data.block == block
    assert data.table.drop(columns=block or []).to_dict("list") == PLAIN.to_dict("list")
    assert list(load(tmp_path, content, factors=["A:speed"]).space) == ["speed"]


def test_c1_may_be_a_name(tmp_path):
    assert load(tmp_path, "C1,C2\nmm,mm\n1,3\n2,5\n3,4\n", response="C2", factors=["C1"]).responses == {"C2": "mm"}


@pytest.mark.parametrize("array", [L9, L8])
def test_replicated_arrays(tmp_path, array):
    y = (array[["a"]].to_numpy() + np.random.default_rng(0).normal(5, 0.1, (len(array), 3))).round(2)
    plain = array.loc[array.index.repeat(3)].assign(Ra=y.ravel())
    rows = plain.assign(Essai=plain.index + 1, Repetition=[1, 2, 3] * len(array))
    assert_same(load(tmp_path, text(rows[["Essai", *array, "Repetition", "Ra"]])), plain)
    assert_same(load(tmp_path, text(plain[1:])), plain[1:])
    for name in ("Ra{}", "Ra ({})", "Ra_rep{} [um]"):
        wide = array.assign(**{name.format(at + 1): y[:, at] for at in range(3)}, Mean=y.mean(axis=1))
        wide["S/N"] = -10 * np.log10((y**2).mean(axis=1))
        assert_same(data := load(tmp_path, text(wide)), plain)
        assert data.responses == {"Ra": "um" * ("um" in name)}
        assert list(load(tmp_path, text(wide), response="S/N").space) == list(array)


@pytest.mark.parametrize("separator", ",\t")
def test_text_named_xls(tmp_path, separator):
    assert_same(load(tmp_path, text(PLAIN, sep=separator), "runs.xls"))


@pytest.mark.parametrize("start", [b"\xd0\xcf\x11\xe0", b"<html><table>"])
def test_other_files_named_xls(tmp_path, start):
    (tmp_path / "runs.xls").write_bytes(start)
    with pytest.raises(InputError, match="save the table as"):
        read_table(tmp_path / "runs.xls")


def workbook(folder, table, hidden=(), stored=(), calculated=False):
    """A workbook whose formulas have the `stored` results."""
    book = Workbook()
    sheet = book.create_sheet("data")
    for row in [list(table), *table.to_numpy(object).tolist()]:
        sheet.append(row)
    for number in hidden:
        sheet.row_dimensions[number].hidden = True
    book.calculation.fullCalcOnLoad = None if calculated else True
    book.save(folder / "bare.xlsx")
    results = iter(stored)
    with zipfile.ZipFile(folder / "bare.xlsx") as bare, zipfile.ZipFile(folder / "runs.xlsx", "w") as full:
        for name in bare.namelist():
            full.writestr(
                name, re.sub(r"<v ?/>|<v></v>", lambda _: f"<v>{next(results, '')}</v>", bare.read(name).decode())
            )
    return folder / "runs.xlsx"


@pytest.mark.parametrize(("hidden", "named"), [([3, 7], "rows 3, 7"), ([19, 40], "row 19")])
def test_hidden_rows_are_read_and_named(tmp_path, hidden, named):
    assert_same(data := load_dataset(workbook(tmp_path, PLAIN, hidden), "Ra"))
    assert re.match(rf"Hidden .*: {named}\.", data.notes[0])


@pytest.mark.parametrize("stored", [[], [0] * 18])
@pytest.mark.parametrize(("column", "formula"), [("Ra", "=AVERAGE(F2:H2)"), ("feed", "=0.1*$F$2")])
def test_formulas_that_were_never_calculated(tmp_path, stored, column, formula):
    with pytest.raises(InputError, match=f"row 2: {column} .* never calculated"):
        load_dataset(workbook(tmp_path, PLAIN.assign(**{column: formula}), stored=stored), "Ra")


@pytest.mark.parametrize(("stored", "calculated"), [([0] * 18, True), ([0, *RA[1:]], False)])
def test_a_calculated_zero_is_a_number(tmp_path, stored, calculated):
    path = workbook(tmp_path, PLAIN.assign(Ra="=F2"), stored=stored, calculated=calculated)
    assert read_table(path)["Ra"].tolist() == stored
