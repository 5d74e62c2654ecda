"""Whether 6,000 images in one call get the predictions that each gets alone, and in flat memory.

    python benchmarks/batches.py MODEL IMAGES [--images 6000]

The files are links to the folder's images, shuffled. The images that reach a sandbox are counted, so a link cannot be
answered from an earlier one. Each image's own call has a new sandbox, which has seen no other. Exits with 1 on a fault.
"""

import argparse
import contextlib
import csv
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import signsmith
from signsmith.cohort.images import find_images

FLAT = 1.15  # the most that peak memory may grow for ten times the images
COUNTING_COMMAND_LINE = """
import atexit, itertools, pathlib, sys
from signsmith.cli import main
from signsmith.sandbox.worker import Worker

asked, ask, tally = itertools.count(), Worker.ask, pathlib.Path(sys.argv.pop(1))
Worker.ask = lambda *arguments: (next(asked), ask(*arguments))[1]
atexit.register(lambda: tally.write_text(str(next(asked))))
main()
"""


def peak_megabytes(process):
    """Resident memory of the process and all its descendants, sampled until it ends. Shared pages count in each."""
    peak = 0
    while process.poll() is None:
        total = 0
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += each.memory_info().rss
        peak = max(peak, total)
        time.sleep(0.1)
    return peak / 2**20


def in_one_call(model, images, count, alone):
    """Prints what it found, and returns the peak memory and whether all was well."""
    chosen = list(itertools.islice(itertools.cycle(images), count))
    random.Random(count).shuffle(chosen)
    with tempfile.TemporaryDirectory() as name:
        (folder := (scratch := Path(name)) / "images").mkdir()
        originals = {str(folder / f"{number:06}{image.suffix}"): image for number, image in enumerate(chosen)}
        for link, image in originals.items():
            Path(link).symlink_to(image.resolve())
        command = [sys.executable, "-c", COUNTING_COMMAND_LINE, scratch / "tally", "predict", model, folder]
        with (scratch / "out.json").open("w") as output:
            process = psutil.Popen([*command, "--out", scratch / "out.csv", "--json"], stdout=output)
            peak = peak_megabytes(process)
        if "error" in (answer := json.loads((scratch / "out.json").read_text())):
            raise subprocess.CalledProcessError(process.returncode, "predict")
        with (scratch / "out.csv").open(newline="", encoding="utf-8") as table:
            calls = {row["image"]: row["prediction"] for row in csv.DictReader(table)}
        measured = int((scratch / "tally").read_text())
    found = {each.pop("image"): each for each in answer["predictions"]}
    same = sum(
        found.get(link) == (own := alone(image)) and calls.get(link) == (own["prediction"] or "")
        for link, image in originals.items()
    )
    print(
        f"{count:,} files in one call: exit code {process.returncode}, {measured:,} measured, {len(found):,} rows, "
        f"{answer['no_result']:,} with no result, {same:,} exactly as alone; peak memory {peak:.0f} MB",
        flush=True,
    )
    return peak, process.returncode == 0 and measured == len(found) == same == count


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path, help="a model of signs")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=6000)
    arguments = parser.parse_args()
    model, images, known = signsmith.load_model(arguments.model), find_images([arguments.folder]), {}
    print(f"{arguments.model}: {len(model.sign_model.signs)} signs, {len(images):,} distinct files", flush=True)

    def alone(image):
        if image not in known:
            known[image] = signsmith.predict(model, image)[0].model_dump(exclude={"image"})
        return known[image]

    (few, few_agree), (many, many_agree) = (
        in_one_call(arguments.model, images, count, alone) for count in (arguments.images // 10, arguments.images)
    )
    passed = few_agree and many_agree and many <= FLAT * few
    print(f"{'Passed' if passed else 'FAILED'}: ten times the images took {many / few:.2f} times the memory.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
