"""The benchmark: baselines, controls, ablations and their statistics, on the folds that a run would use."""

from signsmith.evals.job import benchmark, estimate
from signsmith.evals.plan import Plan
from signsmith.evals.report import BenchmarkResult

__all__ = ["BenchmarkResult", "Plan", "benchmark", "estimate"]
