"""The commands that write a model out as an equation, and read published weights in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surrofem.cli.options import Force, Json
from surrofem.cli.printing import show
from surrofem.core import files
from surrofem.core.errors import InputError, blame
from surrofem.report.terminal import listing


def equation(
    model: Annotated[Path, Argument(metavar="MODEL", help="A .sfm file of a polynomial or a network.")],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Write a .py module that needs only NumPy.")
    ] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Print a polynomial or a network as an equation, or write it as a Python function."""
    if output and output.suffix.lower() != ".py":
        raise InputError(f"{output}: the output is a Python module; give it a name that ends in .py.")

    from surrofem.surrogate.equations import equation as equation_of
    from surrofem.surrogate.equations import python_source
    from surrofem.surrogate.model import load_model

    surrogate = load_model(model)
    with blame(model):
        text = equation_of(surrogate)
    if output:
        with files.output(output, force) as scratch:
            scratch.write_text(python_source(surrogate), encoding="utf-8")
    show({"equation": text, "files": [str(output)] if output else []}, f"Wrote {output}." if output else text, as_json)


def import_weights(
    weights: Annotated[Path, Argument(metavar="JSON", help="Factors, inputs and layers: see docs/models.md.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The .sfm file to write.")],
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Make a model file of a network's published weights."""
    from surrofem.surrogate.networks.importing import import_network

    surrogate = import_network(weights)
    surrogate.save(output, force)
    models = {", ".join(names): predictor.describe() for names, predictor in surrogate.predictors}
    text = "\n".join([listing(models), *surrogate.notes, f"Wrote {output}."])
    show({"models": models, "notes": surrogate.notes, "files": [str(output)]}, text, as_json)
