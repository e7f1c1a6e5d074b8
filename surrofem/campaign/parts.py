"""The store's files: numbered JSON records, plans, and parts that each hold a batch of finished runs."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.files import atomic, blame_unreadable
from surrofem.core.protocols import Outcome

VERSION = 1
KEY = "surrofem:key"
FIELD = "surrofem:field:"

Shapes = dict[str, list[int]] | None  # of one run's fields; None unless fields were asked for


class DamagedFileError(SurrofemError):
    """A file of the store is cut short or corrupt."""


def check_version(version: Any, path: Path) -> None:
    if version != VERSION:
        raise InputError(f"{path} has store format {version}, and this surrofem reads format {VERSION}; upgrade it.")


def add_record(folder: Path, record: Mapping[str, Any]) -> None:
    number = 1 + max((int(path.name[:6]) for path in folder.glob("[0-9]" * 6 + ".*")), default=0)
    with atomic(folder / f"{number:06}.json") as scratch:
        scratch.write_text(json.dumps({"version": VERSION, **record}, indent=1), encoding="utf-8")


def records(folder: Path, newest_first: bool = False) -> Iterator[tuple[Path, dict[str, Any] | None]]:
    """The files that `add_record` wrote, with None for a damaged one."""
    for path in sorted(folder.glob("[0-9]" * 6 + ".json"), reverse=newest_first):
        try:
            with blame_unreadable(path):
                record = json.loads(path.read_bytes())
        except ValueError:
            yield path, None
        else:
            check_version(record.get("version"), path)
            yield path, record


@contextmanager
def writing(path: Path, schema: pa.Schema, about: Mapping[str, Any]) -> Iterator[pq.ParquetWriter]:
    """A writer whose file appears whole, with checksums, or not at all."""
    stamped = schema.with_metadata({"surrofem": json.dumps({"version": VERSION, **about})})
    text = [column.name for column in schema if pa.types.is_large_string(column.type)]
    options = {"compression": "none", "use_dictionary": text, "write_statistics": False, "write_page_checksum": True}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, stamped, **options) as writer:
        yield writer


@contextmanager
def reading(path: Path) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    """The file and what it says about itself. Damage found inside the block raises `DamagedFileError`."""
    try:
        with path.open("rb") as handle:
            file = pq.ParquetFile(handle, page_checksum_verification=True, pre_buffer=False)
            about = json.loads((file.schema_arrow.metadata or {})[b"surrofem"])
            check_version(about["version"], path)
            yield file, about
    except (pa.ArrowInvalid, KeyError, OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and error.errno:  # the system's refusal, not the file's fault
            raise SurrofemError(f"{path}: cannot read it: {error.strerror}.") from None
        raise DamagedFileError(f"{path} is damaged; run the campaign again to replace what it held.") from None


def write_part(path: Path, points: pd.DataFrame, outcome: Outcome, with_fields: bool) -> tuple[pa.Table, Shapes]:
    """Store runs, keyed by the index of `points`. Returns the table without its fields, and the fields' shapes."""
    columns = {KEY: pa.array(points.index.to_numpy(dtype=np.uint64))}
    for name, column in points.items():
        columns[name] = pa.array(
            column.astype(float) if pd.api.types.is_numeric_dtype(column) else column.astype("str")
        )
    columns |= {name: pa.array(column) for name, column in outcome.table.items()}
    fields = {
        FIELD + name: pa.LargeListArray.from_arrays(np.arange(len(array) + 1) * array[0].size, array.reshape(-1))
        for name, array in outcome.fields.items()
    }
    table = pa.table(columns | fields)
    shapes = {name: list(array.shape[1:]) for name, array in outcome.fields.items()} if with_fields else None
    with writing(path, table.schema, {"fields": shapes, "stored": time.time()}) as writer:
        writer.write_table(table)
    return table.select(list(columns)), shapes


def read_part(path: Path) -> tuple[pa.Table, Shapes]:
    """The same as `write_part` returned."""
    with reading(path) as (file, about):
        names = [name for name in file.schema_arrow.names if not name.startswith(FIELD)]
        return file.read(names, use_threads=False).replace_schema_metadata(), about["fields"]


def stored_at(path: Path) -> float | None:
    """When a part was written, in seconds since 1970. Parts of release 0.1.0 do not say."""
    with reading(path) as (_, about):
        return about.get("stored")


def read_fields(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Those of the named fields that a part has, each shaped (runs, ...)."""
    with reading(path) as (file, about):
        present = [name for name in names if name in (about["fields"] or ())]
        table = file.read([FIELD + name for name in present], use_threads=False)
        return {
            name: table[FIELD + name].combine_chunks().flatten().to_numpy().reshape(len(table), *about["fields"][name])
            for name in present
        }
