"""Columns of labels, such as clusters and a factor's levels, as codes."""

import numpy as np
import pandas as pd

from loesskit.arrays import Ints
from loesskit.errors import LoessError


def encode(column: pd.Series, name: str) -> tuple[Ints, list]:
    """Each row's place among the labels that occur, or -1 if it has none; and those labels.

    The labels are sorted, or in a categorical's own order, so the order of the rows changes no
    code. They never pass through floats, which would merge large ids. Blank text is missing.
    """
    try:
        codes, labels = pd.factorize(column, sort=True)
    except TypeError:
        raise LoessError(f"The labels in {name} are of kinds that cannot be sorted.") from None
    if labels.dtype.kind in "OU":
        blank = np.array([isinstance(text, str) and not text.strip() for text in labels], bool)
        if blank.any():
            codes = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes]
            labels = labels[~blank]
    return codes, labels.tolist()
