"""What every section of a study file shares: strict keys, expressions for numbers, and plain messages."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from surrofem.core.errors import InputError, suggest
from surrofem.core.expression import Constraint, Expression


class Section(BaseModel):
    """A table of the study file. Unknown keys are errors that name the nearest valid key."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise _UnknownKeyError(key, suggest(key, cls.model_fields))
            return {key: value.item() if isinstance(value, np.generic) else value for key, value in data.items()}
        return data


class _UnknownKeyError(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key; {hint}")
        self.key = key


def _expression(value: Any, info: ValidationInfo) -> Expression:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"expected a number, a factor's name or arithmetic, not {value!r}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{value} is not a finite number.")
    return Expression(value, (info.context or {}).get("names"))


def _place(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, list | tuple):
        return _expression(value, info)
    if len(value) != 3:
        raise InputError(f"expected a distance, or a point [x, y, z], not {value!r}.")
    return tuple(_expression(one, info) for one in value)


def _place_or_text(place: Any) -> Any:
    return [_value_or_text(one) for one in place] if isinstance(place, tuple) else _value_or_text(place)


def _constraint(value: Any, info: ValidationInfo) -> Constraint:
    if not isinstance(value, str):
        raise InputError(f'expected an inequality in quotes, such as "x <= 10", not {value!r}.')
    return Constraint(value, (info.context or {}).get("names"))


def _value_or_text(expression: Expression) -> Any:
    return expression.text if expression.names else float(expression({}))


Number = Annotated[Expression, PlainValidator(_expression), PlainSerializer(_value_or_text)]
Place = Annotated[Any, PlainValidator(_place), PlainSerializer(_place_or_text)]
"""A `Number`, or a tuple of three."""
Inequality = Annotated[
    Constraint, PlainValidator(_constraint), PlainSerializer(lambda parsed: parsed.text, return_type=str)
]

SectionT = TypeVar("SectionT", bound=Section)


def parse(
    kind: type[SectionT], data: Any, where: str = "", names: Collection[str] | None = None, folder: Path | None = None
) -> SectionT:
    """Validate `data`, found at the key path `where`. Expressions may use `names`; paths start at `folder`."""
    try:
        return kind.model_validate(data, context={"names": names, "folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        place = [*first["loc"], *([cause.key] if isinstance(cause, _UnknownKeyError) else [])]
        path = where + "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in place)
        raise InputError(f"{path.lstrip('.')}: {cause or _describe(first)}".removeprefix(": ")) from None


def _describe(error: Mapping[str, Any]) -> str:
    if error["type"] == "missing":
        return "this is required, and missing."
    if error["type"] in ("model_type", "dict_type"):
        return f"expected a table of keys, not {error['input']!r}."
    message = error["msg"].replace("Input should", "should").replace("tuple", "list").replace("Tuple", "the list")
    if error["type"] in ("too_short", "too_long"):
        return f"{message.replace(' after validation', '')}."
    return f"{message}, not {error['input']!r}."
