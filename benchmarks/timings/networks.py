"""`stack` and `evolve` with the published networks, and predictions from their models."""

from signsmith import Predictor
from signsmith.networks.resnet_weights import load_resnet
from signsmith.networks.trunks import load_trunk
from signsmith.search.backbone import TRUNK

IMAGES, CLASSES, BATCH = 100, 2, 32


def timings(bench) -> None:
    load_trunk(TRUNK)  # a machine downloads the networks once
    load_resnet()
    table, size = bench.cohort(IMAGES, CLASSES), f"{IMAGES} images"
    photographs = sorted(table.parent.glob("*.jpg"))[:BATCH]
    for job in ("evolve", "stack"):
        bench.forget()
        made = bench.command(job, table, "--task", bench.task, "--ungrounded", "--offline", "--out", bench.folder())
        bench.record(job, "CLI", size, made.seconds, made.peak_mb)
        _predictions(bench, f"predict, with a model of {job}", made.answer["model"], photographs)


def _predictions(bench, feature, model, photographs):
    cold = bench.command("predict", model, photographs[0])
    bench.record(feature, "CLI", "1 image, from a cold start", cold.seconds, cold.peak_mb)
    with Predictor(model) as predictor:
        predictor.predict(photographs[:1])
        bench.record(feature, "Python", "1 image, warm", bench.seconds(lambda: predictor.predict(photographs[1:2]), 9))
        bench.record(feature, "Python", f"{BATCH} images, warm", bench.seconds(lambda: predictor.predict(photographs)))
