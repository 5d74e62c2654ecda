"""The main job with ten times the images, seven classes, one core or two, and large photographs."""

import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from signsmith.spreadsheet import to_csv

TASK = "seven kinds of pigmented skin lesion in dermoscopy"
ARITHMETIC = "import numpy; x = numpy.ones(10_000); [numpy.sqrt(x + 1).sum() for _ in range(100_000)]"


def timings(bench) -> None:
    def run(table, task=TASK):
        return bench.command(
            "run", table, "--task", task, "--ungrounded", "--offline", "--sandbox", "kernel", "--out", bench.folder()
        )

    whole = bench.shared / "cohorts/dermoscopy/lesions.csv"
    bench.forget()
    small = run(_tenth(whole, bench.folder() / "tenth.csv"))
    bench.record("run", "CLI", "lesions, 610 images, 7 classes", small.seconds, small.peak_mb)
    size = "lesions, 6,094 images, 7 classes"
    bench.forget()
    large = run(whole)
    bench.record(
        "run",
        "CLI",
        size,
        large.seconds,
        large.peak_mb,
        f"{large.seconds / small.seconds:.1f}× the time of a tenth",
    )
    bench.forget()
    with bench.one_core():
        alone = run(whole)
    bench.record(
        "run, one core",
        "CLI",
        size,
        alone.seconds,
        alone.peak_mb,
        f"two cores are {alone.seconds / large.seconds:.2f}× one",
    )
    _what_the_machine_allows(bench)

    table, size = bench.plain_on_photographs.table, f"{bench.plain_on_photographs.name}, 7 classes"
    bench.plain_on_photographs.measure()
    bench.forget()
    cold = run(table, bench.task)
    plain = bench.plain_on_photographs.over("run", cold.seconds)
    bench.record("run", "CLI", size, cold.seconds, cold.peak_mb, plain)


def _tenth(table, path):
    with table.open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    rows.sort(key=lambda row: row[1:3])  # by label and site, so that every tenth row keeps their mix
    path.write_text(to_csv([header, *([table.parent / row[0], *row[1:]] for row in rows[::10])]), encoding="utf-8")
    return path


def _what_the_machine_allows(bench):
    """Virtual cores may share one physical core, and then no program doubles its speed."""

    def twice(at_once):
        with ThreadPoolExecutor(at_once) as threads:
            list(threads.map(subprocess.check_call, [[sys.executable, "-c", ARITHMETIC]] * 2))

    one, two = bench.seconds(lambda: twice(1), 3), bench.seconds(lambda: twice(2), 3)
    bench.record("two unrelated NumPy loops, as a control", "", "", two, against=f"two cores are {one / two:.2f}× one")
