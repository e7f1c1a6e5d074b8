"""The commands that train, use and validate surrogates."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from surrofem.cli.options import BlockColumn, Factors, Force, Json, Scheduler, Seed, SheetName, Workers, assignments
from surrofem.cli.printing import factor_advice, show


def fit(
    table: Annotated[Path, Argument(metavar="TABLE", help="CSV, xlsx, Parquet, or a campaign's folder.")],
    response: Annotated[list[str] | None, Option(metavar="Y", help="Repeat it. [default for a folder: all]")] = None,
    factor: Factors = None,
    block: BlockColumn = None,
    sheet: SheetName = None,
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto, gp, polynomial, svr, boosting, catboost, mlp, cascade, lstm, anfis or field; all ranks them.",
        ),
    ] = "auto",
    option: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A model's option. Repeat it.")] = None,
    tune: Annotated[bool, Option("--tune", help="Choose its usual options by grid search, inside the folds.")] = False,
    grid: Annotated[list[str] | None, Option(metavar="NAME=[A,B]", help="Tune this option instead. Repeat it.")] = None,
    tuner: Annotated[str | None, Option(metavar="METHOD", help="Tune by ga, pso, gwo, boa, woa, de or random.")] = None,
    tuner_budget: Annotated[int | None, Option(min=1, metavar="N", help="Sets of options tried. [default: 60]")] = None,
    folds: Annotated[int | None, Option(min=2, metavar="K", help="[default: by the table's size]")] = None,
    paper_folds: Annotated[int | None, Option(metavar="K", help="Also score folds that ignore replicates.")] = None,
    paper_split: Annotated[float | None, Option(metavar="SHARE", help="Also score random test sets: 0.3.")] = None,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Of a paper's folds or split.")] = 10,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE")] = Path("model.sfm"),
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Train a surrogate, cross-validate it and save it."""
    from surrofem.core.files import check_replaceable
    from surrofem.core.schema import parse
    from surrofem.report.text.models import training_text
    from surrofem.study.models.fitting import train_on
    from surrofem.study.models.from_table import read_training, with_stored_fields
    from surrofem.study.models.whole_fields import held_out_errors
    from surrofem.surrogate.spec import SurrogateSpec

    keys = {"model": model, "options": _values(option), "tune": _values(grid) or tune, "folds": folds}
    keys |= {"tuner": tuner, "tuner_budget": tuner_budget}
    spec = parse(SurrogateSpec, keys | {"paper_folds": paper_folds, "paper_split": paper_split, "repeats": repeats})
    check_replaceable(output, force)
    training = read_training(table, response, factor, sheet, spec, seed, block)
    trained = train_on(training, spec, seed, progress=True)
    del training
    trained = with_stored_fields(trained, table, seed)
    trained.model.save(output, force)
    errors = held_out_errors(trained.model)
    lines = [training_text(trained), *_field_errors(errors), *factor_advice(trained.model.notes), f"Wrote {output}."]
    show(trained.summary() | {"field_errors": errors, "file": str(output)}, "\n".join(lines), as_json)


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file.")],
    table: Annotated[Path, Argument(metavar="TABLE", help="CSV, xlsx or Parquet, with a column for each factor.")],
    output: Annotated[Path, Option("-o", "--output", metavar="TABLE")] = Path("predictions.csv"),
    fields: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the fields there, as arrays and VTU.")
    ] = None,
    sheet: SheetName = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Add predictions, 95 % intervals and an extrapolation flag to a table."""
    from surrofem.study.models.whole_fields import held_out_errors, rough_fields
    from surrofem.study.predictions import predict_file
    from surrofem.surrogate.model import load_model
    from surrofem.surrogate.scoring.metrics import no_better_than_mean

    opened = load_model(model)
    counts = predict_file(opened, table, output, sheet, force, fields)
    notes = [] if opened.scores is None else list(no_better_than_mean(opened.scores))
    text = f"Wrote {counts['rows']:,} rows to {output}; {counts['extrapolated']:,} are far from the training runs."
    written: dict[str, Any] = {"file": str(output)}
    if fields is not None:
        text += f"\nWrote the fields {', '.join(opened.field_shapes)} to {fields}."
        errors = held_out_errors(opened)
        text = "\n".join([text, *_field_errors(errors)])
        written |= {"fields": opened.field_shapes, "fields_folder": str(fields), "field_errors": errors}
        notes += rough_fields(opened.fields)
    show(counts | written | {"notes": notes}, "\n".join([text, *notes]), as_json)


def validate(
    model: Annotated[str, Argument(metavar="MODEL", help="A model file, model.py:predict, or a table of predictions.")],
    against: Annotated[str, Argument(metavar="STUDY|TABLE", help="A study, for fresh runs, or a table of runs.")],
    response: Annotated[list[str] | None, Option(metavar="Y", help="Repeat it. [default: all it predicts]")] = None,
    factor: Factors = None,
    sheet: SheetName = None,
    runs: Annotated[int | None, Option(min=1, metavar="N", help="[default: 1,000 of a fixture, else 20]")] = None,
    store: Annotated[Path | None, Option(metavar="DIR", help="Keep the runs in this campaign folder.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="TABLE", help="Write every run's error.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Score a model, ours or your own, against fresh solver runs or a table."""
    from surrofem.core.files import check_replaceable
    from surrofem.core.tables import check_table_path, write_table
    from surrofem.report.text.models import validation_text
    from surrofem.study import validation

    if output is not None:
        check_table_path(output)
        check_replaceable(output, force)
    solving = {"runs": runs, "folder": store, "workers": workers, "scheduler": scheduler}
    found = validation.validate(model, against, response, factor, sheet=sheet, seed=seed, progress=True, **solving)
    if output is not None:
        write_table(found.points, output, force)
    show(found.summary(), validation_text(found) + (f"\nWrote {output}." if output else ""), as_json)


def _field_errors(errors: dict[str, float]) -> list[str]:
    from surrofem.core.wording import percent
    from surrofem.report.terminal import flowed

    worst_first = [f"{name} {percent(errors[name])}" for name in sorted(errors, key=lambda name: -errors[name])]
    return [flowed("Held-out RMS error over RMS value:", worst_first, 2)] if errors else []


def _values(words: list[str] | None) -> dict[str, Any]:
    return {name: _value(text) for name, text in assignments(words or [], "option").items()}


def _value(text: str) -> Any:
    """As in a study file, except that words need no quotes and a list no brackets."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        items = text.strip("[]").split(",")
        return text if items == [text] else [_value(item.strip()) for item in items]
