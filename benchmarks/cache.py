"""Costly answers, kept on disk for every checkout in the folder named by LOESSKIT_BENCH_CACHE."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

CACHE = Path(os.environ.get("LOESSKIT_BENCH_CACHE", Path.home() / ".cache" / "loesskit-benchmarks"))


def kept(
    folder: str, keys: Sequence[bytes], compute: Callable[[list[int]], Iterable[Any]]
) -> list[Any]:
    """An answer for each key. `compute` is called once, with the missing keys' positions."""
    paths = [CACHE / folder / hashlib.sha1(key).hexdigest() for key in keys]
    if missing := [position for position, path in enumerate(paths) if not path.exists()]:
        (CACHE / folder).mkdir(parents=True, exist_ok=True)
        draft = CACHE / folder / f"draft-{os.getpid()}"
        for position, answer in zip(missing, compute(missing), strict=True):
            # Renaming is atomic, so another run never reads half an answer.
            draft.write_bytes(pickle.dumps(answer))
            draft.replace(paths[position])
    return [pickle.loads(path.read_bytes()) for path in paths]
