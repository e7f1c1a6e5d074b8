import os
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver

from surrofem.core.dataset import load_dataset
from surrofem.core.factors import Factor, Space
from surrofem.core.schema import parse
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.optimize.record import Optimum
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings
from surrofem.report.page.writing import write_report
from surrofem.surrogate.model import fit
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.validation import validate

STUDY = Path(__file__).parents[1] / "reference" / "plate-1050.toml"


@pytest.fixture(scope="session")
def plate():
    """Makes the plate's simulator, with other names for its contacts if any are given."""

    def make(*names, steps=11, **keys):
        study = tomllib.loads(STUDY.read_text(encoding="utf-8"))
        study["simulator"] |= keys
        study["simulator"]["cuts"][0]["steps"] = steps
        for contact, name in zip(study["simulator"]["locators"] + study["simulator"]["clamps"], names, strict=False):
            contact["name"] = name
        return FixtureSimulator(parse(FixtureSpec, study["simulator"], "simulator", list(study["factors"])))

    return make


@pytest.fixture(scope="session")
def findings(plate):
    """A small, real study of the plate. Its optimum is the campaign's best row."""
    study, simulator = tomllib.loads(STUDY.read_text(encoding="utf-8")), plate()
    space = Space({name: Factor(**factor) for name, factor in study["factors"].items()})
    points = space.from_unit(np.random.default_rng(0).random((80, len(space))))
    points.loc[0, ["L1", "L2"]] = 148
    table = pd.concat([points, simulator.simulate(points).table], axis=1)
    results, fresh = table.iloc[:48], table.iloc[48:]
    model = fit(load_dataset(results, list(simulator.responses), space=space), make_learner("gp"), validate=False)
    row = results.query("min_reaction_N >= 10").nsmallest(1, "max_deformation_um")
    best = row[[*space, *simulator.responses]].iloc[0].to_dict()
    return Findings(
        title="Steel plate",
        space=space,
        units=simulator.responses,
        command="surrofem run plate.toml",
        results=results,
        margins={"min_reaction_N": "Lift off"},
        validation=validate(model, fresh),
        goal=parse(OptimizeSpec, study["optimize"], "optimize", list(best)),
        optimum=Optimum(best, True, len(results), pd.DataFrame()),
        predicted={name: model.predict(row)[f"{name}_predicted"].item() for name in simulator.responses},
        solution=simulator.solve({name: best[name] for name in space}),
    )


FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not chromedriver:
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


@pytest.fixture
def read(browser, tmp_path):
    """Opens a report, or that of some findings, checks it at desktop and phone width, and gives its text."""

    def read(report, unfold=False):
        path = report if isinstance(report, Path) else tmp_path / "report.html"
        if path is not report:
            write_report(report, path)
        browser.get(path.as_uri())
        ask = browser.execute_script
        ask("document.querySelectorAll('details').forEach(one => one.open = arguments[0])", unfold)
        for width in (1280, 360):
            screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            assert ask("return document.documentElement.scrollWidth") <= width
        assert ask("return [...document.images].every(i => i.naturalWidth > 0 && i.src.startsWith('data:'))")
        assert ask("return [document.scripts.length, performance.getEntriesByType('resource').length]") == [1, 0]
        assert browser.get_log("browser") == []
        return ask("return document.body.innerText").replace("\N{NO-BREAK SPACE}", " ")

    return read
