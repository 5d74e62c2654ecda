"""`index` and `ask`, on the shared corpus and on ten copies of it.

The copies take their embeddings from the first, so only the corpus and a tenth of it time a first build.
"""

import json
import shutil
from pathlib import Path

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.indexing import build_index

COPIES = 10
WRITTEN = json.loads((Path(__file__).parents[1] / "data/assistant_questions.json").read_text(encoding="utf-8"))
QUESTIONS = [entry["question"] for entry in WRITTEN["lay"][::12]]


def timings(bench) -> None:
    corpus = bench.shared / "literature/corpus"
    files, folder, index = sorted(corpus.rglob("*.md")), bench.scratch / "literature", bench.scratch / "index"
    _first_build_in_python(bench, files[::COPIES])
    _copy(files, folder, 0)
    size = _index(bench, "index, first build", folder, index)
    _update_and_ask(bench, folder, index, size)
    for number in range(1, COPIES):
        _copy(files, folder, number)
    size = _index(bench, "index, nine copies added (embeddings reused)", folder, index)
    _update_and_ask(bench, folder, index, size)


def _copy(files, folder, number):
    """Blank lines at the end make each copy a file of its own."""
    folder.mkdir(exist_ok=True)
    for position, path in enumerate(files):
        (folder / f"{number}-{position}.md").write_bytes(path.read_bytes() + b"\n" * number)


def _size(passages):
    return f"{passages:,} passages"


def _first_build_in_python(bench, files):
    folder, index = bench.scratch / "little-literature", bench.scratch / "little-index"
    _copy(files[:1], folder, 0)
    build_index(folder, index)
    with Assistant(index):  # a machine's first use downloads and converts the models
        shutil.rmtree(index)
    _copy(files, folder, 0)
    seconds = bench.seconds(lambda: build_index(folder, index))
    bench.record("index, first build", "Python", _size(build_index(folder, index).passages), seconds)


def _index(bench, feature, folder, index):
    timed = bench.command("index", folder, "--out", index)
    size = _size(timed.answer["passages"])
    bench.record(feature, "CLI", size, timed.seconds, timed.peak_mb)
    return size


def _update_and_ask(bench, folder, index, size):
    _index(bench, "index, nothing changed", folder, index)
    bench.record("index, nothing changed", "Python", size, bench.seconds(lambda: build_index(folder, index), 3))
    edited = max(folder.glob("0-*"), key=lambda path: path.stat().st_size)
    edited.write_bytes(edited.read_bytes().replace(b". ", b". This sentence is new. ", 1))
    _index(bench, "index, the largest file edited", folder, index)

    cold = [bench.command("ask", question, "--index", index) for question in QUESTIONS[:3]]
    median = sorted(cold, key=lambda timed: timed.seconds)[1]
    bench.record("ask, from a cold start", "CLI", size, median.seconds, median.peak_mb)
    with Assistant(index) as assistant:
        bench.record("ask", "Python", size, _each_question(bench, assistant.ask))
    with bench.serving(folder, "--index", index) as client:

        def ask(question):
            client.post("/ask", json={"question": question}).raise_for_status()

        bench.record("ask", "HTTP", size, _each_question(bench, ask))


def _each_question(bench, ask):
    """The median of different questions, since a repeated one is partly remembered."""
    ask("What is a rash?")
    questions = iter(QUESTIONS)
    return bench.seconds(lambda: ask(next(questions)), len(QUESTIONS))
