"""`refine`: a first night, a night with nothing new, and nights with new images."""

from signsmith import load_study, refine

FIRST, NEW, CLASSES = 600, 100, 3


def timings(bench) -> None:
    source, out = bench.cohort(FIRST + 2 * NEW, CLASSES), bench.folder()
    lines, table = source.read_text("utf-8").splitlines(keepends=True), bench.folder() / "labels.csv"
    settings = {"task": bench.task, "cohort.images": source.parent, "evidence.ungrounded": "true"}
    options = ["--offline", "--out", out, *(f"--set={name}={value}" for name, value in settings.items())]

    def grow_to(images):
        table.write_text("".join(lines[: 1 + images]), "utf-8")

    def night(feature, size):
        done = bench.command("refine", table, *options)
        bench.record(feature, "CLI", size, done.seconds, done.peak_mb)

    bench.forget()
    grow_to(FIRST)
    night("refine, the first night", f"{FIRST} images")
    night("refine, nothing new", f"{FIRST} images")
    grow_to(FIRST + NEW)
    night("refine, new images", f"{NEW} added to {FIRST}")
    grow_to(FIRST + 2 * NEW)
    study = load_study(table, settings | {"network.offline": True})
    for feature, size in (
        ("new images", f"{NEW} added to {FIRST + NEW}"),
        ("nothing new", f"{FIRST + 2 * NEW} images"),
    ):
        bench.record(f"refine, {feature}", "Python", size, bench.seconds(lambda: refine(study, out)))
