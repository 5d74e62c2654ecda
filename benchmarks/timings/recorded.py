"""A language model's run on melanoma, from its recorded replies.

The archive holds the 48 model-written programs of one real run, less their citations, which quoted the literature. So
the run is ungrounded, and measures the signs that the gate refused as well.
"""

import shutil
from pathlib import Path

REPLIES = Path(__file__).parents[1] / "data/model-written-replies.tar.xz"


def timings(bench) -> None:
    messages, out = bench.folder(), bench.folder()
    bench.plain.measure()
    shutil.unpack_archive(REPLIES, messages, filter="data")
    author = ["--author", f"exchange:{messages}", "--no-wait", "--ungrounded", "--offline", "--out", out]
    for feature, arguments in (
        ("run on recorded replies", ["run", *bench.melanoma[:3], *author]),
        ("replay of it", ["replay", out]),
    ):
        bench.forget()
        timed = bench.command(*arguments, "--sandbox", "kernel")
        if not timed.answer.get("reproduced", True):
            raise RuntimeError("The replay gave other models.")
        size, ratio = "melanoma, 48 programs by a language model", bench.plain.over("run", timed.seconds)
        bench.record(f"{feature}", "CLI", size, timed.seconds, timed.peak_mb, ratio)
