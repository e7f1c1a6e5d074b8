"""Commands under nohup, and where nothing but the results can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import surrofem

MESHING = """
import os, signal
from surrofem.fem.mesh.free_mesh import free_mesh
from surrofem.fem.mesh.outline import Shape
got = []
signal.signal(signal.SIGHUP, signal.SIG_IGN)
signal.signal(signal.SIGTERM, lambda *_: got.append("stop"))
free_mesh(Shape(((0, 0), (40, 0), (0, 30))), [], "tri6", 10, 1)
for number in (signal.SIGHUP, signal.SIGPIPE, signal.SIGTERM):
    os.kill(os.getpid(), number)
print(got, os.environ.get("PETSC_OPTIONS"))
"""


@pytest.mark.skipif(os.name != "posix", reason="these signals are POSIX's")
@pytest.mark.parametrize("options", [None, "-options_left 0"])
def test_meshing_leaves_signals_as_they_were(options):
    environment = os.environ | ({"PETSC_OPTIONS": options} if options else {})
    done = subprocess.run([sys.executable, "-c", MESHING], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, f"['stop'] {options}"), done.stderr


STOPPED_IN_A_CALLBACK = """
import ctypes, signal, sys, time
from surrofem.cli import app, main
signal.signal(signal.SIGINT, signal.default_int_handler)
@app.command()
def work():
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.{stop}) or time.sleep(60))()
    {then}
main()
"""


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize(
    "then", ["raise RuntimeError('no compiled object yet')", "for _ in range(600): time.sleep(0.1)"]
)
def test_a_stop_that_a_compiler_swallows_still_ends_cleanly(stop, then):
    script = STOPPED_IN_A_CALLBACK.format(stop=stop, then=then)
    done = subprocess.run([sys.executable, "-c", script, "work"], capture_output=True, text=True)
    assert done.returncode == 130 and done.stderr.strip().startswith("Stopped.") and "Traceback" not in done.stderr


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """Files stand in the place of every cache folder, which stops root too."""
    package = shutil.copytree(
        Path(surrofem.__file__).parent, tmp_path / "surrofem", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    (blocked := tmp_path / "home").touch()
    homes = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"], str(blocked)
    )
    study = Path(__file__).parent / "reference" / "plate-42.toml"
    words = ["solve", str(study), "L1=120", "L2=36", "L3=59", "C1=19", "C2=102"]
    done = subprocess.run(
        [sys.executable, "-m", "surrofem", *words], cwd=tmp_path, env=os.environ | homes, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "The layout holds" in done.stdout


def test_a_kernel_is_compiled_again_when_a_module_that_it_uses_changes(tmp_path):
    stage = tmp_path / "surrofem" / "stage"
    (core := tmp_path / "surrofem" / "core").mkdir(parents=True)
    stage.mkdir()
    (tmp_path / "surrofem" / "__init__.py").touch()
    shutil.copy(Path(surrofem.__file__).parent / "core" / "compiling.py", core)
    (stage / "kernel.py").write_text(
        "from surrofem.core.compiling import compiler\nfrom surrofem.stage.lanes import WIDTH\n"
        "@compiler()\ndef width():\n    return WIDTH\n"
    )
    command = [sys.executable, "-c", "from surrofem.stage.kernel import width; print(width())"]
    for width in ("8", "16"):
        (stage / "lanes.py").write_text(f"WIDTH = {width}\n")
        assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.strip() == width
