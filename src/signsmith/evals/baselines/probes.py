"""Logistic regression on each frozen encoder, and on an untrained one as a control."""

from collections.abc import Iterator
from functools import partial

from signsmith.evals.arms import Arm, Description
from signsmith.evals.baselines import VERSION, Bench, loading_network
from signsmith.networks.checkpoints import Checkpoint
from signsmith.networks.preprocessing import Embed


def arms(bench: Bench) -> Iterator[Arm]:
    for source in map(bench.checkpoint, bench.plan.encoders):
        name, title, settings = f"probe:{source.short_name}", f"{source.title} probe", [VERSION, source.identity]
        arm = Description(name=name, title=title, group="baselines", settings=settings, aliases=("probe",))
        yield bench.on_features(arm, "logistic", partial(_encoder, source))
    arm = Description(name="random-weights", title="Random-weight ResNet-18 probe", group="controls", settings=VERSION)
    yield bench.on_features(arm, "logistic", _encoder)


@loading_network()
def _encoder(source: Checkpoint | None = None) -> Embed:
    from signsmith.networks.encoders import load_encoder, random_resnet

    return load_encoder(source) if source else random_resnet()
