"""Convolutional networks, fine-tuned from ImageNet."""

import functools
from collections.abc import Iterator
from typing import Any

from signsmith.evals.arms import Arm, Description
from signsmith.evals.baselines import VERSION, Bench, loading_network

FINE_TUNED = {
    "resnet18": ("ResNet-18", "microsoft/resnet-18"),
    "efficientnet-b0": ("EfficientNet-B0", "timm/efficientnet_b0.ra_in1k"),
}


def arms(bench: Bench) -> Iterator[Arm]:
    return (_fine_tuned(bench, name) for name in FINE_TUNED)


def _fine_tuned(bench: Bench, name: str) -> Arm:
    (title, checkpoint), asked = FINE_TUNED[name], bench.plan.finetuning

    @functools.cache
    @loading_network()
    def tuner() -> Any:
        from signsmith.evals.baselines.finetuning import FineTuner

        return FineTuner(bench.checkpoint(checkpoint), asked, bench.cohort, bench.private / "weights")

    arm = Description(name=name, title=f"{title}, fine-tuned", group="baselines", settings=[VERSION, asked])
    return Arm(arm, lambda unit, choice: tuner().fit(unit, unit.key(arm), choice), stressed=True)
