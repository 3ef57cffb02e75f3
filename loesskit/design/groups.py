"""The groups of a `by=` fit: which rows share a key."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from loesskit.arrays import Ints
from loesskit.design.table import Table
from loesskit.errors import LoessError, count


class Groups:
    """`rows` maps each key, in sorted order, to its rows' positions. A missing key is no group.

    A key is a value of the one column, or a tuple for several.
    """

    def __init__(self, table: Table, names: Sequence[str], missing: str = "drop") -> None:
        self.names = list(names)
        columns = {name: table[name].array for name in names}
        try:
            grouped = pd.DataFrame(columns).groupby(self.names, observed=True)
            numbers = grouped.ngroup().fillna(-1).to_numpy(dtype=np.intp)
            sizes = grouped.size()
        except TypeError as error:
            raise LoessError(f"by={self.names} cannot be used as keys: {error}.") from None
        absent = int(np.sum(numbers < 0))
        if absent and missing == "raise":
            raise LoessError(f"by= is missing in {count(absent, 'row')}, and missing='raise'.")
        order = np.argsort(numbers, kind="stable")[absent:]
        ends = sizes.cumsum().tolist()
        self.rows: dict[Hashable, Ints] = {
            key: order[start:end] for key, start, end in zip(sizes.index.tolist(), [0, *ends], ends)
        }
