"""Figures and the HTML report. Draws results, computes none. Each `*_figure` returns a matplotlib figure."""

import importlib
from typing import Any

_FIGURES = {
    "analysis_figures": ("main_effects", "interactions", "pareto", "residuals", "contour"),
    "assessment_figures": ("profile", "stress"),
    "explanation_figures": ("importance", "summary", "decision", "waterfall", "surface"),
    "fixture_figures": ("layout", "setup"),
    "model_figures": ("validation", "held_out", "ranking"),
    "part_figures": ("part",),
    "search_figures": ("convergence", "comparison", "front"),
    "solution_figures": ("deformed", "reactions"),
}
_HOMES = {f"{name}_figure": home for home, names in _FIGURES.items() for name in names}
_HOMES |= {"save_figure": "style", "write_report": "page.writing"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, as matplotlib takes a while to load."""
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
