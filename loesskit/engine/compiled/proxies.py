"""Proxy points: any window on a line as a few hundred weighted rows.

Each node of a binary tree over the sorted sites has Chebyshev points, with weights that give the
same sum as its rows for every polynomial of lower degree than their number. A window is whole
nodes by proxy, and the leaves at its edges and centre row by row.
"""

from typing import NamedTuple

import numpy as np

from loesskit.arrays import Floats, Ints, Mask
from loesskit.engine.compiled import compiled, compiled_exactly, scratch
from loesskit.engine.compiled.row_sums import BLOCK, Job, add_block
from loesskit.engine.windows import UNIT

FEWEST_POINTS, MOST_POINTS = 16, 32
# A node that is mostly one gap would put its proxies where the data is not, and lose digits.
HOLLOW = 0.75


class Tree(NamedTuple):
    """Node i has children 2i and 2i + 1. Those from `len(usable)` on are leaves of `leaf` sites.

    Proxies lie at a node's first site + `nodes` × its width. Keeping the two parts apart until
    the window's centre is subtracted saves the digits of data far from zero.
    """

    x: Floats
    columns: Floats
    leaf: int
    nodes: Floats
    usable: Mask
    weights: Floats


def no_tree(x: Floats, columns: Floats) -> Tree:
    """A tree without nodes, for narrow windows."""
    return Tree(x, columns, 1, np.empty(0), np.empty(0, dtype=bool), np.empty((0, 0, 0)))


def make_tree(x: Floats, columns: Floats, points: int) -> Tree:
    leaf = 2 * points
    inner = 1 << max(1, ((len(x) - 1) // leaf).bit_length())
    angles = np.pi * (np.arange(points) + 0.5) / points
    # From sums of Chebyshev polynomials to weights at the nodes, by discrete orthogonality.
    to_weights = np.cos(np.outer(np.arange(points), angles)) * 2 / points
    to_weights[0] /= 2
    weights = np.zeros((inner, len(columns), points))
    tree = Tree(x, columns, leaf, (1 + np.cos(angles)) / 2, np.zeros(inner, dtype=bool), weights)
    _fill(tree, to_weights)
    return tree


@compiled_exactly
def _sites_of(tree: Tree, node: int) -> tuple[int, int]:
    leaves = 1
    while node < len(tree.usable):
        node, leaves = 2 * node, 2 * leaves
    first = (node - len(tree.usable)) * tree.leaf
    return first, min(first + leaves * tree.leaf, len(tree.x))


@compiled
def _fill(tree: Tree, to_weights: Floats) -> None:
    """Compute each node's proxies from its leaves' rows or from its children's proxies."""
    x, points, inner = tree.x, len(tree.nodes), len(tree.usable)
    widest_gap = np.zeros(inner)
    t, values = np.empty(2 * tree.leaf), np.empty((len(tree.columns), 2 * tree.leaf))
    previous, current = np.empty(2 * tree.leaf), np.empty(2 * tree.leaf)
    for node in range(inner - 1, 0, -1):
        first, last = _sites_of(tree, node)
        if first >= last:
            continue
        width, size, gap = x[last - 1] - x[first], 0, 0.0
        if 2 * node >= inner:
            for site in range(first, last):
                t[size] = x[site] - x[first]
                gap = max(gap, x[site] - x[max(first, site - 1)])
                for c in range(len(values)):
                    values[c, size] = tree.columns[c, site]
                size += 1
        else:
            for child in range(2 * node, 2 * node + 2):
                start, stop = _sites_of(tree, child)
                if start < stop:
                    gap = max(gap, widest_gap[child], x[start] - x[max(first, start - 1)])
                    _place(tree.nodes, x[start], x[stop - 1], x[first], t[size:])
                    for c in range(len(values)):
                        for p in range(points):
                            values[c, size + p] = tree.weights[child, c, p]
                    size += points
        widest_gap[node], tree.usable[node] = gap, gap < HOLLOW * width
        scale = 2 / width if width > 0 else 0.0
        for j in range(size):
            t[j] = t[j] * scale - 1
            previous[j], current[j] = t[j], 1.0
        for k in range(points):
            for c in range(len(values)):
                total = 0.0
                for j in range(size):
                    total += current[j] * values[c, j]
                for p in range(points):
                    tree.weights[node, c, p] += total * to_weights[k, p]
            for j in range(size):
                previous[j], current[j] = current[j], 2 * t[j] * current[j] - previous[j]


@compiled_exactly
def _place(nodes: Floats, low: float, high: float, origin: float, out: Floats) -> None:
    for p in range(len(nodes)):
        out[p] = (low - origin) + nodes[p] * (high - low)


@compiled_exactly
def _gather(
    tree: Tree, cuts: Ints, q: int, widest: float, places: Floats, values: Floats, stack: Ints
) -> int:
    """List window q's rows and proxies, as far as there is room, and return their number.

    A row lies at places[0] + places[1]. Leaves are taken whole: the kernel gives no weight to
    their rows outside the window.
    """
    x, inner, size = tree.x, len(tree.usable), 0
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        first, last = _sites_of(tree, node) if inner else (cuts[0, q], cuts[3, q])
        if first >= last or last <= cuts[0, q] or first >= cuts[3, q]:
            continue
        if node >= inner:
            for j in range(min(last - first, places.shape[1] - size)):
                places[0, size + j], places[1, size + j] = x[first + j], 0.0
                for c in range(len(values)):
                    values[c, size + j] = tree.columns[c, first + j]
            size += last - first
            continue
        width = x[last - 1] - x[first]
        whole = tree.usable[node] and width <= widest
        for e in range(4):
            whole &= not first <= cuts[e, q] < last
        if not whole:
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node
            depth += 2
        elif last <= cuts[1, q] or first >= cuts[2, q]:
            for p in range(min(len(tree.nodes), places.shape[1] - size)):
                places[0, size + p], places[1, size + p] = x[first], tree.nodes[p] * width
                for c in range(len(values)):
                    values[c, size + p] = tree.weights[node, c, p]
            size += len(tree.nodes)
    return size


@compiled_exactly
def count_rows(tree: Tree, cuts: Ints, widths: Floats) -> Ints:
    """How many rows and proxies make up each window."""
    sizes, stack = np.empty(len(widths), dtype=np.intp), np.empty(128, dtype=np.intp)
    nowhere = np.empty((0, 0))
    for q in range(len(widths)):
        sizes[q] = _gather(tree, cuts, q, widths[q], nowhere, nowhere, stack)
    return sizes


@compiled_exactly
def list_rows(
    tree: Tree, cuts: Ints, widths: Floats, z: Floats, room: int
) -> tuple[Floats, Floats]:
    """Each window's x − z and columns, padded with empty rows."""
    steps, columns = np.zeros((len(z), room)), np.zeros((len(tree.columns), len(z), room))
    places, values = np.empty((2, room)), np.empty((len(tree.columns), room))
    stack = np.empty(128, dtype=np.intp)
    for q in range(len(z)):
        for j in range(_gather(tree, cuts, q, widths[q], places, values, stack)):
            steps[q, j] = (places[0, j] - z[q]) + places[1, j]
            for c in range(len(values)):
                columns[c, q, j] = values[c, j]
    return steps, columns


@compiled_exactly
def add_windows(tree: Tree, cuts: Ints, widths: Floats, z: Floats, job: Job) -> None:
    """Do the job for every window."""
    places, values = np.empty((2, 0)), np.empty((len(tree.columns), 0))
    stack = np.empty(128, dtype=np.intp)
    distance, offsets = scratch(1, BLOCK)[0], scratch(1, BLOCK)
    columns, work = scratch(len(tree.columns), BLOCK), scratch(len(job.recipe), BLOCK)
    size = listed = 0
    for q in range(len(z)):
        # Neighbouring windows whose cuts fall in the same leaves share one list.
        same = q > 0 and widths[q] >= 0.9 * widths[listed]
        for e in range(4):
            same &= cuts[e, q] // tree.leaf == cuts[e, listed] // tree.leaf
        for e in range(1, 4):
            same &= cuts[e, listed] % tree.leaf > 0 or cuts[e, q] == cuts[e, listed]
        if not same:
            listed, size = q, _gather(tree, cuts, q, widths[q], places, values, stack)
            if size > places.shape[1]:
                places, values = np.empty((2, 2 * size)), np.empty((len(values), 2 * size))
                _gather(tree, cuts, q, widths[q], places, values, stack)
        scale = 1 / job.limits[UNIT, q]
        for start in range(0, size, BLOCK):
            count = min(BLOCK, size - start)
            base, extra = places[0, start:], places[1, start:]
            for j in range(count):
                step = (base[j] - z[q]) + extra[j]
                distance[j], offsets[0, j] = abs(step), step * scale
            for c in range(len(values)):
                source = values[c, start:]
                for j in range(count):
                    columns[c, j] = source[j]
            add_block(job, q, count, distance, offsets, columns, work)
