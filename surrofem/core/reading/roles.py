"""Telling a table's factors from its responses and its bookkeeping, when no study says which is which."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.names import RESERVED, split_unit, unit_in_name, words
from surrofem.core.reading import cells
from surrofem.core.reading.columns import as_text, is_numeric

SAMPLE = 2000  # rows that the statistical tests look at
_COUNTED = "run|trial|test|exp|expt|experiment|sample|specimen|part|serial|row|obs|observation|case|std|standard"
_BOOKKEEPING = {
    "numbers the runs": rf"(({_COUNTED}) ?)?(no|nr|num|number|id|index|order)?|unnamed \d+"
    r"|(rep(licate|lication|eat|etition)?|wiederholung|wdh)( no| nr| number)?",
    "names the runs": "label|name",
    "describes the plan": r"(pt|point|space|build) ?type|cent(er|re) ?(pt|point)|blocks?|(row|run) status",
    "tells how a run went": "|".join(RESERVED),
    "is stored by Minitab": r"(p?fits|[st]?resi|coef|p?snra|p?stde|lstd)( ?\d+)*",
    "holds notes": r"(.* )?(notes?|comments?|remarks?|description)",
    "holds dates": r"(.* )?(date|timestamp|datetime)|date .*",
}
_DERIVED_WORDS = "sd std stdev stddev se sem ci predicted prediction pred fitted residual low high lower upper"
_DERIVED = set(_DERIVED_WORDS.split())
_OUTCOMES_WORDS = (
    "response result output outcome yield error err dev deviation deformation deflection displacement roughness ra "
    "rz strength stress strain reaction hardness wear defects springback shrinkage warpage porosity efficiency cost"
    " thinning distortion life measured max min peak mean"
)
_OUTCOMES = set(_OUTCOMES_WORDS.split())


def bookkeeping(table: pd.DataFrame, responses: list[str]) -> tuple[dict[str, str], set[str]]:
    """Why each column that is neither a factor nor a response is not; and the columns that others are statistics of."""
    aside, measured = {}, set()
    stems = {tuple(stem): name for name in table for stem in (words(name), _stem(name))}
    for name, column in table.items():
        if name in responses:
            continue
        spelled = words(name)
        at = next((at for at, word in enumerate(spelled) if word in _DERIVED), None)
        parent = at is not None and stems.get(tuple(word for word in spelled if word not in {*_DERIVED, "paper"}))
        parent = parent or (at and stems.get(tuple(spelled[:at])))
        why = next((why for why, pattern in _BOOKKEEPING.items() if re.fullmatch(pattern, " ".join(spelled))), None)
        if why or (why := _by_values(column, name in table.attrs.get("unnamed", ()))):
            aside[name] = why
        if parent and parent != name and not _is_setting(column):
            aside[name] = "is a spread or prediction"
            measured.add(parent)
        elif not why and ({"sd", "stdev", "predicted"} & set(spelled[1:]) or _bounds_a_prediction(spelled, stems)):
            aside[name] = "is a spread or prediction"
    for at, name in enumerate(names := [name for name in table if name not in aside][:12]):
        if name in responses or not _numbers_settings(
            table[name], table[names[at + 1 :]].drop(columns=responses, errors="ignore")
        ):
            break
        aside[name] = "numbers the runs"
    return aside, measured


def _numbers_settings(column: pd.Series, later: pd.DataFrame) -> bool:
    """Whether a column counts 1, 2, 3... through the settings of two or more crossed factors, whatever its name."""
    if column.dtype.kind not in "if" or column.min() != 1 or not 4 <= column.max() == column.nunique() <= SAMPLE:
        return False
    fixed = [
        name
        for name in later
        if _is_setting(later[name]) and later[name].groupby(column.to_numpy()).nunique().max() == 1
    ]
    return any(
        len(later[[one, other]].drop_duplicates()) >= later[one].nunique() + later[other].nunique()
        for one, other in itertools.combinations(fixed, 2)
    )


def _bounds_a_prediction(spelled: list[str], stems: dict[tuple[str, ...], str]) -> bool:
    return spelled[-1:] in (["low"], ["high"]) and (*spelled[:-1], "predicted") in stems


def _stem(name: str) -> list[str]:
    bare, unit = split_unit(name)
    return words(bare) if unit else words(name.split("_per_")[0])[: -1 if unit_in_name(name) else None]


def _by_values(column: pd.Series, unnamed: bool) -> str | None:
    filled = column.dropna()
    if filled.empty:
        return "is empty"
    if is_numeric(column):
        counts = column.dtype.kind == "i" and column.iloc[0] in (0, 1) and (np.diff(column) == 1).all()
        return "numbers the runs" if counts and (unnamed or words(column.name) in (["n"], ["i"])) else None
    if cells.matches(as_text(filled.head(SAMPLE)), cells.DATE).mean() > 0.5:
        return "holds dates"
    if 2 * len(filled) < len(column):
        return "holds notes"
    return "names the runs" if filled.nunique() == len(column) > 1 else None


def _is_setting(column: pd.Series) -> bool:
    """A few values, each used again and again, as in a classical plan."""
    levels = column.nunique()
    return column.count() >= 0.8 * len(column) and 1 < levels <= max(min(5, 0.6 * len(column)), min(7, len(column) / 8))


def _family(name: str) -> str | None:
    """What x1, x2 and x3 share."""
    match = re.fullmatch(r"(\D+)\d+", name)
    return match[1].casefold() if match else None


@dataclass(frozen=True)
class _Look:
    """`setting`: a few repeated levels. `even`: spread as by a Latin hypercube. `uniform`: as by random draws."""

    setting: bool
    even: bool = False
    uniform: bool = False

    @classmethod
    def of(cls, column: pd.Series) -> "_Look":
        from scipy.special import kolmogorov

        if column.dtype != float or _is_setting(column):
            return cls(True)
        values = np.sort(column.dropna().to_numpy())
        count, levels = len(values), len(np.unique(values))
        if count < 3 or levels < 2:
            return cls(False, uniform=True)
        scales = [values, np.log(values)] if values[0] > 0 and values[-1] > 30 * values[0] else [values]
        gaps = [np.abs((one - one[0]) / np.ptp(one) - np.linspace(0, 1, count)) for one in scales]
        steps = 0.5 / levels if levels < count and levels <= 50 else 0  # rounding to a step moves values
        even = count >= 8 and min(np.sqrt(np.mean(gap**2)) for gap in gaps) < np.log2(count) / 4.5 / count + steps
        return cls(False, bool(even), bool(kolmogorov(max(gaps[0].max() - 2 * steps, 0) * np.sqrt(count)) > 0.005))


def _chance(column: pd.Series, others: pd.DataFrame) -> float:
    """The chance that a column unrelated to `others` would follow them this closely: an F test on ranks."""
    from scipy.special import fdtrc

    rows = np.flatnonzero(column.notna() & others.notna().all(axis=1))[:SAMPLE]
    if len(rows) < 4 or others.empty:
        return 1.0
    ranks = others.iloc[rows].rank(pct=True).to_numpy() - 0.5
    target = column.iloc[rows].rank().to_numpy()
    target, chances = target - target.mean(), [1.0]
    left, right = np.triu_indices(min(ranks.shape[1], 12))
    for terms in (ranks, np.c_[ranks, ranks**2], np.c_[ranks, ranks[:, left] * ranks[:, right]]):
        terms = terms - terms.mean(axis=0)
        solution, _, rank, _ = np.linalg.lstsq(terms, target, rcond=1e-9)
        if rank and (free := len(rows) - rank - 1) > 1 and (total := target @ target):
            rest = max(float(np.sum((target - terms @ solution) ** 2)), 1e-12 * total)
            chances.append(float(fdtrc(rank, free, max(total - rest, 0) / rank / (rest / free))))
    return min(chances)


def find_factors(table: pd.DataFrame, known: set[str], source: str) -> list[str]:
    """The factors among the columns of floats and text, of which the `known` are responses."""
    names = [name for name in table if name not in known]
    first = min(table.columns.get_loc(name) for name in known)
    before = [name for name in names if table.columns.get_loc(name) < first]
    looks = {name: _Look.of(table[name]) for name in names}
    if not before:  # the responses come first
        return _leading(table, names[::-1], looks, known, source)[::-1]
    factors = _leading(table, before, looks, known, source)
    for name in names[len(before) :]:
        if factors and _is_setting(table[name]) and not _OUTCOMES & set(words(name)):
            chance = _chance(table[name], table[factors])
            if chance > 0.9 or (chance > 0.2 and table[name].value_counts().nunique() == 1):
                factors.append(name)  # balanced against the others, as only a plan makes it
            elif chance > 0.05 and table[name].dtype == float:
                raise _unsure(name, factors, source)
    return factors


def _leading(table: pd.DataFrame, names: list[str], looks: dict[str, _Look], known: set[str], source: str) -> list[str]:
    """The factors among columns that begin with factors, and may go on with responses."""
    factors: list[str] = []
    for at, name in enumerate(names):
        verdict = _is_factor(table, name, factors, names[at + 1 :], looks, known)
        if verdict is None:
            raise _unsure(name, factors, source)
        if verdict:
            factors.append(name)
        else:
            known = known | {name}
    return factors


def _is_factor(
    table: pd.DataFrame, name: str, factors: list[str], later: list[str], looks: dict[str, _Look], known: set[str]
) -> bool | None:
    """Whether a column is a factor, given the `factors` before it; None if the table does not tell."""
    column, look, family = table[name], looks[name], _family(name)
    if column.dtype != float and factors and any(other in known for other in looks):
        return None  # names among the responses may be a verdict
    if column.dtype != float or (family and family in map(_family, factors)):
        return True
    if family and family in map(_family, known):
        return False
    if not factors:
        return True
    chance, outcome = _chance(column, table[factors]), bool(_OUTCOMES & set(words(name)))
    follows, past = chance < 1e-3, any(other in known for other in looks)
    if look.setting:
        if not past and len(factors) > 1 and _is_orthogonal(table, name, factors):
            return True  # a column of an orthogonal array follows the others' interactions by design
        if past or outcome:  # a score or a count, or else a factor
            return True if chance > 0.5 and not past else False if chance < 0.05 else None
        return None if follows and not later and len(factors) > 1 else True
    if past:
        return False
    if look.even and chance > (0.3 if len(column) < 30 else 1e-3) and not (outcome and len(column) < 16):
        return True
    if outcome and (follows or not look.uniform or len(_OUTCOMES & set(words(name))) > 1):
        return False
    if column.isna().any() and any(column.isna().equals(table[other].isna()) for other in known):
        return False  # it is missing just where a response is
    if any(looks[other].setting for other in later) and not follows and not outcome:
        return True
    spread = [other for other in factors if not looks[other].setting]
    settings = [other for other in factors if looks[other].setting and table[other].dtype == float]
    if not spread and (len(settings) > 1 or (follows and settings)):  # a classical plan
        balanced = all(_is_symmetric(table[other]) for other in factors if table[other].dtype == float)
        return False if outcome or follows or balanced or not look.uniform else None
    if spread and len(column) >= 12 and all(looks[other].even for other in spread) and (len(spread) > 1 or not later):
        return False if follows or not look.uniform else None if outcome or chance < 0.05 or not look.even else True
    if outcome:
        return None
    drawn = all(looks[one].uniform for one in spread) and _chance(table[factors[-1]], table[factors[:-1]]) > 1e-3
    if drawn and (len(factors) > 1 or not later) and (follows or (len(spread) > 1 and not look.uniform)):
        return None
    return True  # drawn at random like the others, or observed like them


def _is_orthogonal(table: pd.DataFrame, name: str, factors: list[str]) -> bool:
    """Whether the `factors` fix a column, yet its levels meet theirs in proportion, give or take a run."""
    settings = table[[*factors, name]].head(SAMPLE).drop_duplicates()
    if settings.duplicated(factors).any() or settings[factors].nunique().max() > 7:
        return False
    for other in factors:
        counts = pd.crosstab(settings[name].to_numpy(), settings[other].to_numpy()).to_numpy()
        if np.abs(counts - np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()).max() > 0.7:
            return False
    return not _OUTCOMES & set(words(name))


def _is_symmetric(column: pd.Series) -> bool:
    counts = column.value_counts().sort_index().to_numpy()
    return bool(np.abs(counts - counts[::-1]).max() <= 1)


def _unsure(name: str, factors: list[str], source: str) -> InputError:
    return InputError(
        f"{source}: cannot tell whether {name} is a factor, like {', '.join(factors)}, or another response; "
        "name the factors (--factor, or [factors] in a study file)."
    )
