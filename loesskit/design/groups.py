"""The groups of a `by=` fit: which rows share a key."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from loesskit.arrays import Ints
from loesskit.design.labels import Spellings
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

    def key(self, given: Hashable) -> Hashable:
        """A key as `rows` has it. Its dates may be given as text, or as another kind of date."""
        return given if given in self.rows else self._spellings.find(given)

    def locate(self, table: Table) -> dict[Hashable, Ints]:
        """The positions of each group's rows in new data."""
        found: dict[Hashable, Ints] = {}
        for given, rows in Groups(table, self.names).rows.items():
            key = self.key(given)
            found[key] = np.union1d(found[key], rows) if key in found else rows
        return found

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.rows)
