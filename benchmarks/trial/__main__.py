"""The command line."""

import argparse
import time
from itertools import islice

import matplotlib
import pandas as pd

import loesskit as lk
from benchmarks import trial
from benchmarks.trial import loss, report, survival
from benchmarks.trial.case import Case
from benchmarks.trial.judge import ALWAYS, excuse_refusals, judge
from benchmarks.trial.kinds import DESIGNS, KINDS, MODELS, RESPONSES, Kind
from benchmarks.trial.laws import LAWS
from benchmarks.trial.tables import Table, generator, table, tables


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=trial.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--each", type=int, default=1, help="kinds of model for each table")
    parser.add_argument("--kinds", nargs="+", default=[], metavar="WORD")
    parser.add_argument(
        "--laws", nargs="+", default=[*LAWS, "loss"], choices=[*ALWAYS, *LAWS, "loss"]
    )
    parser.add_argument("--case", nargs=2, metavar=("TABLE", "KIND"))
    parser.add_argument("--limit", type=float, default=30, help="processor seconds for a case")
    parser.add_argument("--tracebacks", action="store_true")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--warm", action="store_true")
    return parser.parse_args()


def _cases(table: Table, kinds: list[Kind], number: int) -> list[Case]:
    """Each kind has its own lot, so that adding a kind changes few of the cases."""
    possible = [kind for kind in kinds if set(kind.columns) <= set(table.data)]
    possible = [kind for kind in possible if kind.is_cox == ("stop" in table.data)]
    possible.sort(key=lambda k: generator(table.name, table.seed, str(k)).exponential() / k.share)
    return [Case(table, kind) for kind in possible[:number]]


def _try_laws(cases: list[Case], options: argparse.Namespace) -> None:
    verdicts = []
    for case in cases:
        # It is judged as a copy, so that its fit is not kept.
        found = judge(Case(case.table, case.kind), options.laws, options.limit)
        verdicts.append((case, found))
        for breach in found.values():
            print(report.breach_line(case, breach, options.tracebacks), flush=True)
    excused = excuse_refusals(verdicts)
    laws = [*ALWAYS, *(law for law in LAWS if law in options.laws)]
    print(f"\n{report.counts(verdicts, laws)}")
    print(f"Not counted: {excused} refusals of models that mgcv cannot fit either.\n", flush=True)


def _compare_losses(cases: list[Case], options: argparse.Namespace) -> None:
    ratios: dict[str, list[float]] = {}
    for case, peer in zip(cases, loss.peers(cases)):
        if len(peer):
            value, found = loss.ratio(case, peer, options.limit)
            ratios.setdefault(str(case.kind), []).append(value)
            for breach in found[:1]:
                print(report.breach_line(case, breach, options.tracebacks))
    figures = pd.DataFrame({kind: loss.figures(pd.Series(v)) for kind, v in ratios.items()})
    print(f"\nHeld-out loss over mgcv's, where mgcv has a fit: {loss.TARGET}")
    print(figures.T.to_string(float_format="%.3g"))


def main() -> None:
    options = _options()
    if options.list:
        for name, meaning in (MODELS | RESPONSES | DESIGNS | ALWAYS).items():
            print(f"{name:15}{meaning}")
        print(*(f"{name:15}{check.__doc__}" for name, check in LAWS.items()), sep="\n")
        return
    matplotlib.use("agg")
    wanted = [set(word.split(",")) for word in options.kinds]
    kinds = [kind for kind in KINDS.values() if all(words & set(kind) for words in wanted)]
    if options.case:
        kinds = [KINDS[options.case[1]]]
        chosen = [(survival.table if kinds[0].is_cox else table)(options.case[0], options.seed)]
        options.tracebacks = True
        print(report.description(Case(chosen[0], kinds[0])))
    else:
        # Survival tables come as one more in twenty, unless only Cox models are asked for.
        others = options.tables * (not all(kind.is_cox for kind in kinds))
        timed = (others // 20 if others else options.tables) * any(kind.is_cox for kind in kinds)
        chosen = list(islice(tables(options.seed), others))
        chosen += islice(survival.tables(options.seed), timed)
    if not kinds:
        raise SystemExit(f"No kind has all of {options.kinds}. See --list.")
    compared = [case for case in loss.cases(chosen) if case.kind in kinds]
    if options.warm:
        print(f"{len(chosen)} tables and {len(loss.peers(compared))} answers are kept")
        return
    if options.laws != ["loss"]:
        _try_laws([case for one in chosen for case in _cases(one, kinds, options.each)], options)
    if "loss" in options.laws and compared:
        _compare_losses(compared, options)
    print(f"{len(chosen)} tables, {time.process_time():.0f} s of processor time, {lk.__path__[0]}")


if __name__ == "__main__":
    main()
