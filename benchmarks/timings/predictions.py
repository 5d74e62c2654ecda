"""From a file to probabilities with the melanoma model, sandbox included."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from timings.bench import paths_in

import signsmith
from signsmith.sandbox.settings import SandboxSettings

CLIENTS, PAUSE_SECONDS = 20, 0.2


def timings(bench) -> None:
    model, everything = bench.model, paths_in(bench.melanoma[0])
    photographs = paths_in(bench.plain_on_photographs.table)
    inputs = {  # the images that the yardstick times
        "melanoma": (everything[::30], bench.plain),
        "12 megapixels": (photographs[::7], bench.plain_on_photographs),
    }
    for _, plain in inputs.values():
        plain.measure()

    def record(feature, interface, name, seconds):
        bench.record(feature, interface, name, seconds, against=inputs[name][1].over("predict one", seconds))

    def median(work, name, pause=0.0):
        times = []
        for path in inputs[name][0] * 3:
            time.sleep(pause)
            times.append(bench.seconds(lambda path=path: work(path)))
        return statistics.median(times)

    with bench.one_core(), signsmith.Predictor(model, SandboxSettings(kind="kernel")) as predictor:
        for name in inputs:
            record("predict one, warm, one core", "Python", name, median(lambda it: predictor.predict([it]), name))
    for kind in bench.sandboxes:
        with signsmith.Predictor(model, SandboxSettings(kind=kind)) as predictor:
            if kind == "docker":  # whose containers are not held to one core
                record(
                    "predict one, warm, Docker",
                    "Python",
                    "melanoma",
                    median(lambda it: predictor.predict([it]), "melanoma"),
                )
            expected = predictor.predict(everything[::30])
            seconds = bench.seconds(lambda predictor=predictor: predictor.predict(everything)) / len(everything)
            record(f"predict, each of 600, {kind} sandbox", "Python", "melanoma", seconds)
        for name, (paths, _) in inputs.items():
            cold = [bench.command("predict", model, path, "--sandbox", kind).seconds for path in paths[:5]]
            bench.record(f"predict one, from a cold start, {kind} sandbox", "CLI", name, statistics.median(cold))
    timed = bench.command("predict", model, *photographs, "--sandbox", "kernel")
    record(f"predict, each of {len(photographs)}", "CLI", "12 megapixels", timed.seconds / len(photographs))

    with bench.serving(bench.folder(), "--model", model, "--sandbox", "kernel") as client:

        def post(path):
            return client.post("/predict", content=path.read_bytes()).raise_for_status().json()["probabilities"]

        for name in inputs:
            record("predict one", "HTTP", name, median(post, name, PAUSE_SECONDS))
        paths, answers = inputs["melanoma"][0] * 10, []
        with ThreadPoolExecutor(CLIENTS) as threads:
            seconds = bench.seconds(lambda: answers.extend(threads.map(post, paths))) / len(paths)
        if answers != [each.probabilities for each in expected] * 10:
            raise RuntimeError("A client was given an answer that Python does not give for its image.")
        record(f"predict, each for {CLIENTS} clients at once", "HTTP", "melanoma", seconds)
