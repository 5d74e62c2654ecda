"""What a prediction for 23 classes costs, beside one ViT and the ResNet: python benchmarks/stack_cost.py IMAGES

It fits a default stack, with signs, on 138 of the images under arbitrary labels, since cost does not depend on what is
learnt. Times are CPU time on one thread, the sandbox's included, from image files to results.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import torch

from signsmith import Predictor, load_model, load_study, stack
from signsmith.cohort.images import find_images, read_image
from signsmith.networks.device import as_tensor, autocast, hardware
from signsmith.networks.preprocessing import prepare
from signsmith.networks.resnet import ResNet
from signsmith.networks.tokens import BATCH
from signsmith.networks.vit import ViT
from signsmith.networks.weights import under
from signsmith.spreadsheet import to_csv

CLASSES, PER_CLASS, TIMED, ROUNDS = 23, 6, 20, 3


def cpu_seconds():
    return sum(sum(each.cpu_times()[:4]) for each in (psutil.Process(), *psutil.Process().children(recursive=True)))


def fitted_stack(paths, folder):
    rows = [(str(path.absolute()), f"kind {number % CLASSES}") for number, path in enumerate(paths)]
    (folder / "labels.csv").write_text(to_csv([("image", "label"), *rows]), "utf-8")
    settings = {"task": "skin lesions in photographs", "evidence.ungrounded": True, "budget.rounds": 1}
    study = load_study(folder / "labels.csv", settings | {"sandbox": {"kind": "kernel", "workers": 1}})
    return study, load_model(stack(study, folder / "run").model)


def main(images):
    torch.set_num_threads(1)
    paths = find_images([images])[: CLASSES * PER_CLASS]
    with tempfile.TemporaryDirectory() as scratch:
        study, model = fitted_stack(paths, Path(scratch))
    genome, weights = model.manifest.layout.genome, model.backbone.weights
    vit, resnet = ViT(genome, under("vit", weights)).untrainable(), ResNet(under("resnet", weights))

    @torch.no_grad()
    def bare(chosen):
        for start in range(0, len(chosen), BATCH):
            pixels = as_tensor(prepare(map(read_image, chosen[start : start + BATCH])))
            with autocast():
                vit.features(pixels)
            resnet(pixels)

    with Predictor(model, study.sandbox) as predictor:
        times = {"one ViT and the ResNet": [], "the stack": []}
        for _ in range(1 + ROUNDS):
            for spent, job in zip(times.values(), (bare, predictor.predict), strict=True):
                start = cpu_seconds()
                job(paths[:TIMED])
                spent.append(1000 * (cpu_seconds() - start) / TIMED)
    plain, stacked = (np.median(spent[1:]) for spent in times.values())
    print(f"{hardware()}; {len(model.manifest.classes)} classes, {len(model.sign_model.signs)} signs")
    print(f"One ViT and the ResNet: {plain:.0f} ms an image. The stack: {stacked:.0f} ms ({stacked / plain:.2f}×).")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
