"""How the rows were sampled: in clusters, and those perhaps within strata."""

from typing import Any

import numpy as np
import pandas as pd

from loesskit.arrays import Ints
from loesskit.design.labels import encode
from loesskit.design.table import Table, label
from loesskit.errors import LoessError, count


def parts(given: Any, rows: int) -> list[Any]:
    """What an option's columns are given as. A list of text is names, unless it has one a row."""
    if isinstance(given, list | tuple) and 0 < len(given) != rows:
        return list(given) if all(isinstance(name, str) for name in given) else [given]
    return [] if given is None else [given]


def read_sampling(
    table: Table, cluster: Any, strata: Any, positions: Ints | None
) -> dict[str, Any]:
    """The fields of a `Design` that these two options fill, for the rows at `positions`."""
    if cluster is None and strata is None:
        return {}
    rows = slice(None) if positions is None else positions
    outer, inner = _codes(table, strata, "strata", rows), _codes(table, cluster, "cluster", rows)
    units = _crossed(outer + (inner or [np.arange(len(table))]))
    name = "row" if cluster is None else _name(cluster, table)
    found = {"clusters": _crossed([units[rows]]), "cluster_name": name}
    if strata is None:
        return found
    # A cluster without complete rows was drawn all the same, and so counts in its stratum.
    layers, drawn = _crossed(outer), np.flatnonzero(units >= 0)
    first = drawn[np.unique(units[drawn], return_index=True)[1]]
    used, codes = np.unique(layers[rows], return_inverse=True)
    sizes = np.bincount(layers[first])[used]
    if len(lonely := used[sizes == 1]):
        row = int(np.argmax(layers == lonely[0]))
        key = [table.vector(p, "strata").iloc[row] for p in parts(strata, len(table))]
        raise LoessError(
            f"The noise is measured by comparing the clusters of a stratum, but {len(lonely):,} of "
            f"the {len(used):,} strata have only one, such as stratum {', '.join(map(str, key))}. "
            "Merge each with a similar stratum. To study part of a survey, keep all its rows and "
            "give the others a weight of zero."
        )
    return found | {"strata": codes, "stratum_sizes": sizes, "strata_name": _name(strata, table)}


def _codes(table: Table, given: Any, option: str, rows: Any) -> list[Ints]:
    """Each of the option's columns as codes, which may be -1 only outside `rows`."""
    found = []
    for part in parts(given, len(table)):
        column = table.vector(part, option)
        found.append(encode(column, option)[0])
        if len(absent := np.flatnonzero(found[-1][rows] < 0)):
            raise LoessError(
                f"{option} is missing in {count(len(absent), 'row')}, the first of them row "
                f"{label(column.iloc[rows], absent[0])!r}. Give every row a label, or leave "
                "those rows out."
            )
    return found


def _crossed(codes: list[Ints]) -> Ints:
    """A number from 0 for each combination that occurs, in sorted order; -1 if a code is."""
    known = np.min(codes, axis=0) >= 0
    numbers = np.where(known, 0, -1)
    for own in codes:
        numbers[known] = pd.factorize((numbers * (own.max() + 1) + own)[known], sort=True)[0]
    return numbers


def _name(given: Any, table: Table) -> str | None:
    """What to call an option's values: the columns' or the Series' names, if there are any."""
    names = [
        p if isinstance(p, str) else getattr(p, "name", None) for p in parts(given, len(table))
    ]
    return " and ".join(str(name) for name in names if name is not None) or None
