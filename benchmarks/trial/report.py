"""The lines and tables that a run prints."""

import pandas as pd

from benchmarks.trial.case import Case
from benchmarks.trial.judge import Breach
from benchmarks.trial.kinds import Kind


def breach_line(case: Case, breach: Breach, with_trace: bool) -> str:
    words = " ".join(breach.words.split())
    line = f"{case.command(breach.during)}  # {breach.law}: {words if with_trace else words[:130]}"
    return f"{line}\n{breach.trace}".rstrip() if with_trace else line


def description(case: Case) -> str:
    """Python that rebuilds the case."""
    options = "".join(f", {name}={value!r}" for name, value in case.kind.options.items())
    return (
        f"# {len(case.data)} rows; {case.table.sources}\n"
        f"from benchmarks.trial.{'survival' if case.kind.is_cox else 'tables'} import table\n"
        f"data = table({case.table.name!r}, {case.table.seed}).data\n"
        f"fit = lk.loess({case.kind.written(case.data)!r}, data{options})"
    )


def counts(verdicts: list[tuple[Case, dict[str, Breach]]], laws: list[str]) -> str:
    """How many cases break each law, for each model, each response and each design."""
    broken = pd.DataFrame([{law: law in found for law in laws} for _, found in verdicts])
    broken = broken.assign(any=broken.any(axis=1), cases=True)[["cases", *laws, "any"]]
    kinds = pd.DataFrame([case.kind for case, _ in verdicts])
    parts = [broken.groupby(kinds[field]).sum() for field in Kind._fields]
    table = pd.concat([*parts, broken.sum().to_frame("all").T])
    return table.assign(share=table["any"] / table["cases"]).to_string(float_format="%.3f")
