import pytest
from support.tiny_networks import tiny_vit, write_resnet

from signsmith import stack


@pytest.fixture(scope="session")
def stack_study(small_study, tmp_path_factory):
    """From a ViT of concepts: the first is always present and the second never."""
    folder = write_resnet(tmp_path_factory.mktemp("weights"))
    tiny_vit(concepts=("network", "<b>streaks"), cutoffs=(0.0, 1.1)).save(folder / "concepts.signsmith")
    return small_study.changed(
        {"stack.base": folder / "concepts.signsmith", "training.weights": folder, "training.workers": 1}
    )


@pytest.fixture(scope="session")
def finished_stack(stack_study, private_home, tmp_path_factory):
    return stack(stack_study, tmp_path_factory.mktemp("stack"))
