"""The manual's examples and the vignettes run, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import loesskit as lk

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower()


def test_the_guide_shows_the_summary_that_is_printed():
    def words(text):
        return re.findall(r"[A-Za-z]{2,}", text)

    (shown,) = re.findall(r"```text\n(.*?)```", (DOCS / "guide.md").read_text("utf-8"), re.DOTALL)
    fit = lk.loess("accel ~ times", lk.datasets.load("mcycle"))
    assert words(shown) == words(fit.summary().as_text())


def test_the_reference_names_every_argument_attribute_and_method():
    text = re.sub(r"```.*?```", "", (DOCS / "reference.md").read_text("utf-8"), flags=re.DOTALL)
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", text))))
    kinds = [getattr(lk, name) for name in lk.__all__ if name.endswith("Results")]
    public = {name for kind in kinds for name in dir(kind) if not name.startswith("_")}
    calls = (lk.loess, lk.LoessResults.plot, lk.LoessResults.confidence_band)
    public |= {name for call in calls for name in inspect.signature(call).parameters}
    assert public - named - {"self", "style", *dir(dict)} == set()


@pytest.mark.parametrize("path", sorted(ROOT.glob("vignettes/*.ipynb")), ids=lambda path: path.stem)
def test_vignette(path, tmp_path, monkeypatch):
    def figures(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    committed = figures(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert figures(notebook) == committed > 0
