"""Scores an evolved run beside a linear probe of its trunk, on the same folds and with cutoffs tuned the same way.

    python benchmarks/evolve_probe.py RUN [--size 224]

The probe is a class-balanced logistic regression on the class token, with C chosen by inner-fold log loss.
It opens the held-out folds once more, and counts that.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from signsmith.classifiers.decision_rule import sigmoid
from signsmith.classifiers.evolution.calibration import CalibratedRule
from signsmith.cohort.concepts import load_targets
from signsmith.cohort.grouping import Grouping
from signsmith.cohort.splits import plan_folds
from signsmith.metrics.bootstrap import estimates
from signsmith.metrics.held_out import FoldPredictions
from signsmith.metrics.multi_label import resampled
from signsmith.networks.token_cache import cache_tokens
from signsmith.networks.trunks import load_trunk
from signsmith.programs.genome import TRUNKS, Genome
from signsmith.runs.seal import count_opening
from signsmith.search.sandboxes import open_trainers
from signsmith.study.settings import Study


def class_tokens(study, cohort, name, size):
    trunk, genome = load_trunk(name, size), Genome.from_trunk(name, TRUNKS[name].depth, grid=1, image_size=size)
    with open_trainers(study) as trainers:
        (tokens,) = cache_tokens(trainers, [genome], trunk, cohort.pixels).values()
    first = tokens[:, 0].astype(float)
    return (first - first.mean(1, keepdims=True)) / first.std(1, keepdims=True) * trunk["norm.weight"] + trunk[
        "norm.bias"
    ]


def probe(features, present, inner, test_features):
    """One concept's out-of-fold logits, and its logits on the test data."""
    models = [
        make_pipeline(StandardScaler(), LogisticRegression(C=c, class_weight="balanced", max_iter=500))
        for c in np.logspace(-4, -1, 7)
    ]
    tried = [
        (cross_val_predict(model, features, present, cv=inner, method="decision_function"), model) for model in models
    ]
    weights = np.where(present, 1 / present.mean(), 1 / (1 - present.mean()))
    logits, model = min(tried, key=lambda pair: log_loss(present, sigmoid(pair[0]), sample_weight=weights))
    return logits, model.fit(features, present).decision_function(test_features)


def compare(run, study, cohort, targets, features):
    design, draws = study.evolve.design(study.recipe), {"evolved": [], "probe": []}
    for number, fold in enumerate(plan_folds(cohort, study.seed).folds[: design.test_folds]):
        grouping = Grouping(cohort, fold.development, study.seed)
        dealt, present = grouping.deal(design.folds), targets.present[grouping.rows]
        inner = [(np.flatnonzero(dealt != each), np.flatnonzero(dealt == each)) for each in np.unique(dealt)]
        count_opening(cohort, fold.test)
        fitted = [probe(features[grouping.rows], column, inner, features[fold.test]) for column in present.T]
        out_of_fold, logits = map(np.column_stack, zip(*fitted, strict=True))
        calls = CalibratedRule.fit(out_of_fold, present, targets.multi_label).calls(logits)
        with np.load(run / f"private/predictions/{fold.name}.npz") as stored:
            outputs = {"evolved": (stored["probabilities"], stored["calls"]), "probe": (logits, calls)}
        for name, output in outputs.items():
            part = FoldPredictions(name, targets.present[fold.test], cohort.groups[fold.test], *output)
            draws[name].append(resampled(part, number))
    means = {
        name: {metric: np.nanmean([fold[metric] for fold in folds], 0) for metric in ("macro_f1", "auroc")}
        for name, folds in draws.items()
    }
    means["difference"] = {metric: means["evolved"][metric] - means["probe"][metric] for metric in means["probe"]}
    return {
        name: {metric: each.model_dump() for metric, each in estimates(mean).items()} for name, mean in means.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--size", type=int, default=224)
    arguments = parser.parse_args()
    study = Study.model_validate_json((arguments.run / "private/study.json").read_text())
    cohort, targets = load_targets(study.cohort, study.evolve.targets == "classes")
    features = class_tokens(study, cohort, study.evolve.trunk or "dinov2-small", arguments.size)
    print(json.dumps(compare(arguments.run, study, cohort, targets, features), indent=1))


if __name__ == "__main__":
    main()
