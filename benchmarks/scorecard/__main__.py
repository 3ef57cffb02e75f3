"""The command line."""

import argparse
import time
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path

import loesskit as lk
from benchmarks import scorecard
from benchmarks.scorecard import mgcv, pairs
from benchmarks.scorecard.sections import balanced, sections


def _run(name: str, options: argparse.Namespace) -> str:
    if name == "pairs":
        chosen = list(islice(pairs.real_pairs(options.curves), options.runs or pairs.PAIRS))
        if options.warm:
            return f"{len(mgcv.bands([sample for _, sample in chosen]))} answers are kept"
        return f"{pairs.TARGET}\n{pairs.report(chosen, options.detail, options.sheets)}"
    section = sections(options.curves)[name]
    settings = [s for s in section.settings if not options.rows or s.rows in options.rows]
    settings = balanced(settings, options.settings) if options.settings else settings
    section = replace(section, settings=settings, runs=options.runs or section.runs)
    if not settings:
        return "no such sizes"
    if options.warm:
        section.peer_runs()
        return "mgcv's answers are kept"
    return f"{section.target}\n{section.report(options.detail, options.save, options.against)}"


def main() -> None:
    names = [*sections("tuning"), "pairs"]
    parser = argparse.ArgumentParser(
        description=scorecard.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--runs", type=int, help="runs of each setting, or the number of pairs")
    parser.add_argument("--curves", choices=list(pairs.SEEDS), default="tuning")
    parser.add_argument("--settings", type=int, help="try only this many in each section")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--save", metavar="NAME")
    parser.add_argument("--against", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--detail", action="store_true")
    parser.add_argument("--sheets", type=Path)
    parser.add_argument("--warm", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(names):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(names)}")
    if options.quick:
        options.settings, options.runs = options.settings or 16, options.runs or 3
        names = [name for name, section in sections("tuning").items() if not section.measure]
    warnings.simplefilter("ignore", lk.LoessWarning)
    for name in options.sections or names:
        print(f"## {name}, {options.curves}: {_run(name, options)}\n", flush=True)
    print(f"{time.process_time():.0f} s of processor time, {lk.__path__[0]}")


if __name__ == "__main__":
    main()
