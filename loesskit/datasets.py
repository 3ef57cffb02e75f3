"""Small published data sets. Their sources are listed in `README.md` beside the files."""

from pathlib import Path

import pandas as pd

from loesskit.errors import LoessError, suggest

# An install puts the files inside the package; a checkout keeps them beside it.
_INSTALLED = Path(__file__).parent / "data"
_FOLDER = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[1] / "data"


def names() -> list[str]:
    """List the data sets.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import loesskit as lk
    >>> print(*lk.datasets.names())  # doctest: +NORMALIZE_WHITESPACE
    airquality cars chickweight co2 ethanol faithful flchain gagurine iris kyphosis lung mcycle
    mpg seatbelts txhousing
    """
    return sorted(path.stem for path in _FOLDER.glob("*.csv"))


def load(name: str) -> pd.DataFrame:
    """Load a data set.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    pandas.DataFrame
        A fresh copy. A column named ``date`` holds dates.

    Examples
    --------
    >>> import loesskit as lk
    >>> lk.datasets.load("cars").head(2)
       speed  dist
    0      4     2
    1      4    10
    """
    if not isinstance(name, str) or name not in names():
        raise LoessError(f"There is no data set {name!r}. {suggest(name, names())}")
    frame = pd.read_csv(_FOLDER / f"{name}.csv")
    return frame.assign(date=pd.to_datetime(frame["date"])) if "date" in frame else frame
