"""Run the vignettes again and store their outputs: python vignettes/refresh.py [notebook ...]."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).resolve().parent

# The notebooks must import this checkout, and draw with the kernel's own backend.
os.environ["PYTHONPATH"] = str(HERE.parent)
os.environ.pop("MPLBACKEND", None)

for path in sys.argv[1:] or sorted(HERE.glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:  # Some of them save files.
        resources = {"metadata": {"path": folder}}
        NotebookClient(notebook, timeout=300, record_timing=False, resources=resources).execute()
    nbformat.write(notebook, path)
    print(path)
