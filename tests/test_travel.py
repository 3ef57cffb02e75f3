"""Results and the package itself, away from the process and the folder that made them."""

import copy
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from operator import methodcaller
from pathlib import Path

import numpy as np
import pytest

import loesskit as lk
from tests.definition import sample

ROOT = Path(__file__).parents[1]
DATA = sample(200, predictors=2).assign(g=["a", "b"] * 100)


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fits():
    bend = lambda x: np.sqrt(x + 1)  # noqa: E731, F841
    return [
        lk.loess("y ~ center(bend(x))", DATA),
        lk.loess("y ~ x + x1", DATA, span=0.5, surface="interpolate", family="symmetric"),
        lk.loess("w ~ x", DATA, family="gamma", span=0.7, by="g"),
        lk.knn("g ~ x + x1", DATA, metric="rank"),
    ]


def test_copies_predict_the_same():
    originals = fits()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = list(pool.map(methodcaller("predict", DATA), originals))
    for fit, elsewhere in zip(originals, remote):
        expected, text = fit.predict(DATA), str(fit.summary())
        assert elsewhere.equals(expected)
        for twin in (pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
            assert twin.predict(DATA).equals(expected)
            assert str(twin.summary()) == text


def test_threads_do_not_disturb_each_other():
    def band(seed):
        return lk.loess(
            "y ~ x", sample(300 + 3000 * (seed % 2), seed=seed), span=0.3
        ).confidence_band()

    with ThreadPoolExecutor(4) as pool:
        assert all(found.equals(band(seed)) for seed, found in enumerate(pool.map(band, range(8))))


def test_an_interrupt_stops_a_long_fit_and_leaves_no_thread():
    data = sample(150_000, predictors=2)
    before = lk.loess("y ~ x + x1", data[:2000], span=0.5).fittedvalues
    threads = threading.active_count()
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        lk.loess("y ~ x + x1", data, span=0.9, surface="direct")
    timer.join()
    assert threading.active_count() <= threads
    assert lk.loess("y ~ x + x1", data[:2000], span=0.5).fittedvalues.equals(before)


def test_small_data_imports_nothing_heavy():
    heavy = python(
        "import sys, loesskit as lk\n"
        "fit = lk.loess('accel ~ times', lk.datasets.load('mcycle'))\n"
        "str(fit.summary()), fit.confidence_band()\n"
        "print({'numba', 'matplotlib', 'scipy.stats', 'statsmodels.api'} & set(sys.modules))"
    )
    assert heavy == "set()\n"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """What a build needs, as a repository of its own."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("loesskit", "data"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Source"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_runs_the_readme(route, source, tmp_path):
    def pip(*arguments):
        command = [sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation"]
        subprocess.run(command, check=True, capture_output=True)

    package = f"git+{source.as_uri()}"
    if route == "wheel":
        pip("wheel", source, "-w", tmp_path)
        (package,) = tmp_path.glob("*.whl")
    pip("install", package, "--target", tmp_path / "site")
    example = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "MPLBACKEND": "agg"}
    printed = python(example + "print(lk.__file__)", cwd=tmp_path, env=environment)
    assert "Residual Standard Error" in printed
    assert str(tmp_path / "site") in printed
    installed = {
        path.relative_to(tmp_path / "site") for path in tmp_path.glob("site/loesskit/**/*")
    }
    assert {path.relative_to(source) for path in source.glob("loesskit/**/*.*")} <= installed


def test_compiling_needs_no_writable_folder(source, tmp_path):
    # Permissions do not stop root, so a file stands where each cache folder would go.
    shutil.copytree(source / "loesskit", tmp_path / "loesskit")
    for folder in {path.parent for path in tmp_path.glob("loesskit/**/*.py")}:
        (folder / "__pycache__").touch()
    (blocked := tmp_path / "file").touch()
    environment = os.environ | dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked)
    )
    code = "import numpy as np, loesskit as lk; x = np.arange(6000.0)\n"
    code += "print(lk.loess('y ~ x', {'x': x, 'y': 2 * x}, span=0.5).predict(7).round(6).item())"
    assert python(code, cwd=tmp_path, env=environment) == "14.0\n"


def test_compiled_code_follows_the_sources_and_survives_damage(source, tmp_path):
    shutil.copytree(source / "loesskit", tmp_path / "loesskit")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    # `weigh` is compiled from one file, and takes in the kernel's formula from another.
    code = (
        "import numpy as np\n"
        "from loesskit.engine import kernels, terms, windows\n"
        "from loesskit.engine.compiled.row_sums import make_job, weigh\n"
        "model = windows.LocalModel(kernels.KERNELS['triangular'], terms.polynomial((0,), 0))\n"
        "window = windows.Windows([0], np.array([[1.0], [1], [-1], [0], [1]]))\n"
        "weigh(make_job(model, 1, window, None, ()), 0, 1, distance := np.array([0.25]))\n"
        "print(distance[0], 'loaded' if weigh.stats.cache_hits else 'compiled')"
    )

    def run():
        return python(code, cwd=tmp_path, env=environment).strip()

    assert run() == "0.75 compiled"
    kernels = tmp_path / "loesskit/engine/kernels.py"
    kernels.write_text(kernels.read_text().replace("base = 1.0 - (", "base = 2.00 - ("))
    assert run() == "1.75 compiled"
    for index in tmp_path.glob("cache/**/*.nbi"):
        index.write_bytes(b"")
    assert run() == "1.75 compiled"
    assert run() == "1.75 loaded"


def test_a_few_thousand_rows_do_not_wait_for_the_compiler(tmp_path):
    data = sample(3000, predictors=2)
    data.to_pickle(tmp_path / "data.pickle")
    calls = "[lk.loess(f, data, span=0.3).sigma for f in ('y ~ x', 'y ~ x + x1')]"
    code = "import pandas as pd, loesskit as lk; data = pd.read_pickle('data.pickle')\n"
    code += f"print(*{calls})"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    printed = python(code, cwd=tmp_path, env=environment).split()
    assert not list(tmp_path.rglob("*.nbi"))
    assert list(map(float, printed)) == pytest.approx(eval(calls, {"lk": lk, "data": data}))
