"""Whether to wait for the compiler, which takes seconds once after each install."""

from loesskit.engine.sites import Sites

# NumPy serves up to so many sites until it has spent about as long as compiling would take.
MOST_SITES, PAIRS_OF_A_COMPILATION = 5000, 2e9

_spent = {True: 0, False: 0}


def is_quicker_uncompiled(sites: Sites, queries: int) -> bool:
    """Whether NumPy will have done this pass before its compiled code could be made."""
    is_line = sites.space.is_line
    if len(sites) > MOST_SITES or _spent[is_line] >= PAIRS_OF_A_COMPILATION:
        return False
    from loesskit.engine.compiled import boxes, is_compiled, line_windows

    if is_compiled(line_windows.find_edges if is_line else boxes.add_windows):
        return False
    _spent[is_line] += len(sites) * queries
    return True
