"""Time loesskit beside its peers, and print the tables behind docs/performance.md.

python -m benchmarks.speed [words that a job's name must contain]

Without words it also runs `everyday` and `features`, and redraws docs/images/speed.png.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from benchmarks import everyday, features
from benchmarks.jobs import JOBS, Job
from benchmarks.timing import milliseconds

FIGURE = Path(__file__).parents[1] / "docs" / "images" / "speed.png"
CURVES = {"fit,": "interpolated", "fit against exact peers,": "exact"}


def run(job: Job) -> tuple[int, dict[str, float]]:
    """Print the job's row of the table, and give its rows and everyone's times."""
    data = job.data()
    ours, theirs = job.ours(data), {name: peer(data) for name, peer in job.peers.items()}
    name = min(theirs, key=lambda name: theirs[name].seconds)
    exact = (job.exact(data) if job.exact else ours).values
    gap = f"{np.abs(theirs[name].values - exact).max() / data['y'].std():.0e}"
    # Another span, or other data, gives another curve.
    gap = (
        "" if name.startswith("loesskit") or "default" in job.name or "search" in job.name else gap
    )
    ratio = theirs[name].seconds / ours.seconds
    target = "" if job.target is None else f"{job.target:.3g}{' (missed)' * (ratio < job.target)}"
    cells = [job.name, milliseconds(ours.seconds), name, milliseconds(theirs[name].seconds)]
    print("|", " | ".join([*cells, gap, f"{ratio:.3g}", target]), "|", flush=True)
    return len(data), {"loesskit": ours.seconds} | {k: found.seconds for k, found in theirs.items()}


def draw(times: dict[str, tuple[int, dict[str, float]]]) -> None:
    lines: dict[str, dict[int, float]] = {}
    for name, (rows, found) in times.items():
        if kind := CURVES.get(name.rsplit(" ", 1)[0]):
            for who, seconds in found.items():
                label = f"{who} ({'exact' if who == 'loesskit' else kind})"
                lines.setdefault(label, {})[rows] = seconds
    ax = pyplot.figure(figsize=(6.4, 4.2), layout="constrained").add_subplot()
    for label, points in lines.items():
        look = {"color": "black", "lw": 2.5} if label.startswith("loesskit") else {"lw": 1.2}
        style = "o-" if "exact" in label else "o--"
        ax.loglog(*zip(*sorted(points.items())), style, ms=4, label=label, **look)
    ax.set(xlabel="Rows", ylabel="Seconds", title="One fit: span 0.3, degree 2, unsorted x")
    ax.legend(fontsize="small")
    ax.figure.savefig(FIGURE, dpi=110)


def main(words: list[str]) -> None:
    if not words:
        everyday.main([])
    print("| Job | loesskit, ms | Fastest peer | Peer, ms | Peer's error | Ratio | Target |")
    print("|---|--:|---|--:|--:|--:|--:|")
    times = {job.name: run(job) for job in JOBS if any(w in job.name for w in words or [""])}
    if not words:
        draw(times)
        features.main()


if __name__ == "__main__":
    main(sys.argv[1:])
