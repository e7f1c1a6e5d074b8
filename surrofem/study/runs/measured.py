"""The runs of a study with `[data]`: measured, sampled from a network, or made later to confirm."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from surrofem.core.dataset import Dataset, load_dataset
from surrofem.core.errors import InputError, blame
from surrofem.core.factors import Space
from surrofem.core.protocols import random_stream
from surrofem.core.reading.columns import numbers
from surrofem.core.tables import read_table
from surrofem.study.file.references import among
from surrofem.study.file.study_file import StudyFile
from surrofem.study.predictions import modelled

_PUBLISHED = re.compile("_paper_prediction", re.IGNORECASE)


@dataclass(frozen=True)
class Published:
    """Predictions of some runs, a column for each response, standing in for the model that made them."""

    values: pd.DataFrame

    @property
    def responses(self) -> list[str]:
        return list(self.values)

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.join(self.values.add_suffix("_predicted"))


def study_runs(file: StudyFile, seed: int) -> Dataset:
    """The runs that `[data]` names, within the study's factors if it has any."""
    space = file.reach if file.space else None
    if (data := file.data) is None:
        raise InputError(f"{file.path} has no [data] section.")
    if data.table is None:
        return _sampled(file, space, seed)
    found = load_dataset(file.path.parent / data.table, list(file.responses), None, space, data.block, data.sheet)
    if not file.responses:
        return found
    names = dict(zip(found.responses, file.responses, strict=True))  # the study's spelling, not the header's
    units = {name: file.responses[name].unit or found.responses[column] for column, name in names.items()}
    return replace(found, table=found.table.rename(columns=names), responses=units)


def synthetic_label(file: StudyFile) -> str:
    """A sentence for runs that were never measured, and else nothing."""
    if (data := file.data) is None or data.network is None:
        return ""
    noise = f"normal noise of standard deviation {data.noise:g}" if data.noise else "no noise"
    return (
        f"The data are synthetic, not measured: {data.runs:,} runs sampled from the network in "
        f"{Path(data.network).name}, with {noise}."
    )


def later_runs(path: Path, dataset: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Confirmation runs with the dataset's columns, and the published predictions of them by response."""
    table = read_table(path)
    later = load_dataset(path, list(dataset.responses), None, dataset.space)
    runs = later.table.rename(columns=dict(zip(later.responses, dataset.responses, strict=True)))
    spelled = {name.casefold(): name for name in dataset.responses}
    columns = {spelled.get(_PUBLISHED.sub("", name).casefold()): name for name in table if _PUBLISHED.search(name)}
    published = pd.DataFrame(
        {name: numbers(table[column], str(path)) for name, column in columns.items() if name}, index=table.index
    )
    return runs, published.reindex(runs.index)


def _sampled(file: StudyFile, space: Space | None, seed: int) -> Dataset:
    from surrofem.surrogate.networks.importing import import_network

    data = file.data
    assert data is not None and data.network is not None
    network = import_network(file.path.parent / data.network)
    space, rng = space or network.space, random_stream(seed, "synthetic")
    names = [data.response] if data.response else list(file.responses) or network.responses
    with blame(file.path):
        for name in names:
            among(name, network.responses, "data.response" if data.response else "responses", "network output")
        if set(space) != set(network.space):
            raise InputError(f"factors: those of data.network are {', '.join(network.space)}.")
        table = modelled(network, space.from_unit(rng.random((data.runs, len(space)))))
    table[names] += data.noise * rng.standard_normal((data.runs, len(names)))
    units = {name: (name in file.responses and file.responses[name].unit) or network.units[name] for name in names}
    found = load_dataset(table, names, None, space)
    return replace(found, responses=units, source="the synthetic runs", notes=(synthetic_label(file),))
