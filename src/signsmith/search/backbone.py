"""The frozen networks that a study's stacks start from."""

from dataclasses import dataclass

from signsmith.classifiers.stacknet.encoding import Backbone, Layout
from signsmith.errors import InputError
from signsmith.extras import require_extra
from signsmith.models.loading import load_model
from signsmith.models.stack import StackModel
from signsmith.models.vit import ViTModel
from signsmith.networks.resnet_weights import load_resnet
from signsmith.networks.trunks import load_trunk
from signsmith.networks.weights import compact, inherit, prefixed
from signsmith.programs.genome import TRUNKS, Genome, TrunkName
from signsmith.study.settings import Study

TRUNK: TrunkName = "dinov2-small"


@dataclass(frozen=True)
class Basis:
    backbone: Backbone
    evolved: str | None  # the fingerprint of the model from `evolve`, if the ViT is one


def load_basis(study: Study) -> Basis:
    """An evolved model's ViT, an earlier stack's networks, or else the published trunk."""
    require_extra("torch")
    folder, offline = study.training.weights, study.network.offline
    model = load_model(study.stack.base) if study.stack.base else None
    if isinstance(model, StackModel) and model.backbone:
        return Basis(model.backbone, model.manifest.base)
    if isinstance(model, ViTModel):
        genome, concepts = model.manifest.genome, model.concepts
        vit = model.weights if concepts else inherit(genome, model.weights, 0)
    elif model is None:
        genome, concepts = Genome.from_trunk(TRUNK, TRUNKS[TRUNK].depth), {}
        vit = inherit(genome, load_trunk(TRUNK, genome.image_size, folder, offline), 0)
    else:
        raise InputError(f"{study.stack.base} holds no ViT. --from takes the model.signsmith of `evolve` or `stack`.")
    resnet = load_resnet(folder, offline)
    layout = Layout(genome=genome, concepts=concepts, resnet_width=len(resnet["stem.bias"]))
    weights = compact(prefixed("vit", vit) | prefixed("resnet", resnet))
    return Basis(Backbone(layout, weights), model.fingerprint if model else None)
