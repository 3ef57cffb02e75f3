"""A field trial: every kind of model on real tables, counting the laws that the results break.

python -m benchmarks.trial [--seed 0] [--tables 500] [--kinds WORD ...] [--laws NAME ...]

A kind is a model, a response and a design, such as `additive/binomial/cluster`; `--list` shows
them, and the laws. Each table gets `--each` seeded kinds. `--kinds additive binomial,poisson`
draws them only from additive models of either family. Each broken law is printed with the command
that runs its case alone, which also shows the call, the columns and any traceback.

The law `loss` is a comparison: additive models are fitted to half of each table, and their loss on
the other half is divided by that of mgcv's REML fit.

Mend with seed 0, and report on a seed that you have not looked at. Seeds share many tables, but
draw their columns and rows afresh. It needs R with mgcv, and the `bench` extra. The drawn columns
and mgcv's answers are kept on disk (see benchmarks/cache.py); `--warm` does only that.
"""
