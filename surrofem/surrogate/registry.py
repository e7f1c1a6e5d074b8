"""Every model by name. Modules are imported on first use, and a model file can name nothing but what is here."""

import importlib
from collections.abc import Mapping
from typing import Any

from surrofem.core.errors import InputError, suggest
from surrofem.core.schema import parse
from surrofem.surrogate.learner import Learner

LEARNERS = {
    "auto": "bayes.learners:Auto",
    "gp": "bayes.learners:GaussianProcess",
    "polynomial": "models.polynomial:ResponseSurface",
    "svr": "models.svr:SupportVectors",
    "boosting": "models.boosting:Boosting",
    "catboost": "models.catboost:CatBoost",
    "mlp": "networks.mlp:Perceptron",
    "cascade": "networks.cascade:Cascade",
    "lstm": "networks.lstm:Lstm",
    "anfis": "networks.anfis:Anfis",
    "field": "fields.learner:FieldModel",
}

STORED = {
    "scaling": "scaling:Scaling",
    "encoder": "scaling:Encoder",
    "mlp": "networks.mlp:PerceptronNetwork",
    "cascade": "networks.cascade:CascadeNetwork",
    "lstm": "networks.lstm:LstmNetwork",
    "anfis": "networks.anfis:FuzzyNetwork",
    "ranges": "region.extrapolation:Ranges",
    "surrogate": "model:Surrogate",
    "held-out": "model:HeldOut",
    "coverage": "region.extrapolation:Coverage",
    "levels": "region.extrapolation:Levels",
    "polynomial": "models.polynomial:FittedSurface",
    "svr": "models.svr:FittedVectors",
    "trees": "models.boosting:Trees",
    "symmetric-trees": "models.catboost:SymmetricTrees",
    "warp": "bayes.warp:Warp",
    "process": "bayes.process:Process",
    "process-blend": "bayes.process:Blend",
    "field-model": "fields.predictor:FieldPredictor",
    "field": "fields.field:Field",
    "field-sketch": "fields.field:Sketch",
    "field-peaks": "fields.field:Peaks",
    "field-driver": "fields.field:Driver",
    "field-process": "fields.process:ModeProcess",
    "whole-field": "fields.whole:WholeField",
    "metric-process": "fields.metric:MetricProcess",
}


def find(place: str) -> Any:
    module, name = place.split(":")
    return getattr(importlib.import_module(f"surrofem.surrogate.{module}"), name)


def place_of(value: object) -> str:
    """The inverse of `find`, for the class of `value`."""
    return f"{type(value).__module__.removeprefix('surrofem.surrogate.')}:{type(value).__name__}"


def make_learner(name: str, options: Mapping[str, Any] | None = None, where: str = "") -> Learner:
    """The named model with validated options. `where` is the options' key path, for messages."""
    if name not in LEARNERS:
        raise InputError(f"there is no model '{name}'; {suggest(name, LEARNERS)}")
    return parse(find(LEARNERS[name]), dict(options or {}), where or name)


QUICK = ("auto", "gp", "polynomial", "svr")  # cheap enough to refit for every setting of a small table


def name_of(learner: Learner) -> str | None:
    return next((name for name, listed in LEARNERS.items() if listed == place_of(learner)), None)
