"""`fit` and `train`: a surrogate of a table or of a campaign's folder, without a study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from surrofem.campaign.results import Results
from surrofem.core.dataset import load_dataset
from surrofem.core.errors import InputError
from surrofem.core.protocols import DEFAULT_SEED
from surrofem.core.schema import parse
from surrofem.study.models.fitting import USING_FIELDS, train_on
from surrofem.study.models.training_data import TrainingData, campaign_training, table_margins
from surrofem.study.models.whole_fields import with_fields
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.spec import SurrogateSpec
from surrofem.surrogate.trained import Trained
from surrofem.surrogate.tuning import Tuner


def fit(
    table: pd.DataFrame | str | Path,
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    model: str = "auto",
    **options: Any,
) -> Surrogate:
    """A surrogate of a table or a campaign folder, with its cross-validation in `scores`. Keywords are `train`'s."""
    return train(table, response, factors, model, **options).model


def train(
    table: pd.DataFrame | str | Path,
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    model: str = "auto",
    *,
    block: str | None = None,
    sheet: str | None = None,
    seed: int = DEFAULT_SEED,
    search: Tuner | None = None,
    **options: Any,
) -> Trained:
    """`fit`, with all that it found. `options` are the keys of `[surrogate]`, such as `tune`, and the model's own."""
    keys = {name: options.pop(name) for name in SurrogateSpec.model_fields if name in options}
    spec = parse(SurrogateSpec, keys | {"model": model, "options": {**keys.get("options", {}), **options}})
    return with_stored_fields(
        train_on(read_training(table, response, factors, sheet, spec, seed, block), spec, seed, search), table, seed
    )


def with_stored_fields(trained: Trained, table: pd.DataFrame | str | Path, seed: int) -> Trained:
    """If `table` is a campaign's folder, the model also learns the fields there."""
    if isinstance(table, pd.DataFrame) or not Path(table).is_dir():
        return trained
    return replace(trained, model=with_fields(trained.model, Results.open(Path(table)), seed))


def read_training(
    table: pd.DataFrame | str | Path,
    response: str | Sequence[str] | None,
    factors: Sequence[str] | None,
    sheet: str | None,
    spec: SurrogateSpec,
    seed: int,
    block: str | None = None,
) -> TrainingData:
    responses, factors = ([names] if isinstance(names, str) else names for names in (response, factors))
    if isinstance(table, pd.DataFrame) or not Path(table).is_dir():
        if not responses:
            raise InputError("name the column to predict, with --response or response=.")
        dataset = load_dataset(table, responses, factors, block=block, sheet=sheet)
        return TrainingData(dataset, margins=table_margins(dataset.table))
    if block is not None:
        raise InputError(f"{table} is a folder, and a solver's runs have no blocks.")
    if sheet is not None:
        raise InputError(f"{table} is a folder, so it has no sheet '{sheet}'.")
    return campaign_training(Results.open(Path(table)), responses, factors, spec.model in USING_FIELDS, seed)
