"""Simulation campaigns, designed experiments and surrogates for manufacturing."""

import importlib
from typing import Any

_HOMES = {
    "load": "surrofem.study.study",
    "Study": "surrofem.study.study",
    "analyze": "surrofem.study.models.analysis",
    "fit": "surrofem.study.models.from_table",
    "train": "surrofem.study.models.from_table",
    "validate": "surrofem.study.validation",
    "load_model": "surrofem.surrogate.model",
    "Regressor": "surrofem.surrogate.estimator",
    "explain": "surrofem.surrogate.explain",
    "InputError": "surrofem.core.errors",
    "SurrofemError": "surrofem.core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import surrofem` and `surrofem --help` are instant."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("surrofem")
    if name not in _HOMES:
        raise AttributeError(f"module 'surrofem' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
