"""What a study's models tell: importances, surfaces and equations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from surrofem.core.errors import InputError, blame
from surrofem.study.file.sections import SURROGATE
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.trials import Models, model_named
from surrofem.study.predictions import tested_space
from surrofem.surrogate.explain.explanation import MOST_FACTORS, Explanation, explain
from surrofem.surrogate.explain.surfaces import Surface, surface
from surrofem.surrogate.model import Surrogate

MOST_SURFACES = 8


@dataclass(frozen=True)
class Explained:
    """By the name of each model."""

    imports: Mapping[str, Surrogate] = field(default_factory=dict)
    explanations: Mapping[str, Explanation] = field(default_factory=dict)
    equations: Mapping[str, str] = field(default_factory=dict)
    explained_row: int | None = None
    surfaces: tuple[Surface, ...] = ()
    notes: tuple[str, ...] = ()


def explain_imports(file: StudyFile, seed: int) -> Explained:
    """The published networks, with their explanations and equations."""
    if not file.imports:
        return Explained()
    from surrofem.surrogate.equations import equation
    from surrofem.surrogate.networks.importing import import_network

    imports = {one.name: import_network(file.path.parent / one.network) for one in file.imports}
    explanations = {
        one.name: explain(imports[one.name], methods, None, seed, lenient=True)
        for one in file.imports
        if (methods := file.explain.methods if one.methods is None else one.methods)
    }
    equations = {name: equation(model) for name, model in imports.items()}
    return Explained(imports, explanations, equations)


def explain_models(file: StudyFile, models: Models, imported: Explained, seed: int) -> Explained:
    """Explain each model over the ranges that it learnt from. The `imported` networks come last."""
    spec, explanations = file.explain, {}
    surfaces: tuple[Surface, ...] = ()
    usual = "methods" not in spec.model_fields_set
    for name, trained in dict(model_named(models, one) for one in (SURROGATE, *spec.trials)).items():
        if trained is None or not spec.methods or (usual and len(file.space or trained.dataset.space) > MOST_FACTORS):
            continue
        model = replace(trained.model, space=tested_space(trained.model, trained.model.space))
        with blame(f"{file.path}: explain"):
            found = explain(model, spec.methods, trained.dataset.table, seed, row=spec.row, lenient=True, quick=usual)
        explanations[name] = found
        if name == SURROGATE and spec.surfaces:
            surfaces = tuple(_surfaces(model, found))
    equations, notes = _equations(models, spec.equations)
    explanations, equations = {**explanations, **imported.explanations}, {**equations, **imported.equations}
    return Explained(imported.imports, explanations, equations, spec.row, surfaces, tuple(notes))


def _surfaces(model: Surrogate, found: Explanation) -> Iterator[Surface]:
    """Each response that varies, over the two factors that matter most to it."""
    table = found.importance
    measures = list(table["measure"].unique())
    table = table[table["measure"].isin(["sobol-total"] if "sobol-total" in measures else measures[:1])]
    table = table[table["factor"].isin([name for name, factor in model.space.items() if factor.count != 1])]
    for response in model.responses[:MOST_SURFACES]:
        sizes = table[table["response"] == response].set_index("factor")["importance"].astype(float).abs()
        if len(sizes) > 1 and sizes.max() > 0:
            yield surface(model, response, list(sizes.nlargest(2).index))


def _equations(models: Models, references: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    equations, notes = dict[str, str](), []
    for name, trained in (model_named(models, one) for one in references):
        from surrofem.surrogate.equations import equation

        try:
            equations |= {} if trained is None else {name: equation(trained.model)}
        except InputError:
            notes.append(f"'{name}' has no equation: only polynomials and networks have one.")
    return equations, notes
