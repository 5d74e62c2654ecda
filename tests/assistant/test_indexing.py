import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from filelock import FileLock
from huggingface_hub.constants import HF_HOME
from hypothesis import given
from hypothesis import strategies as st
from support.assistant_library import LEAFLETS, SETTINGS, pdf

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.indexing import LOCK_NAME, build_index
from signsmith.assistant.store import KeywordSearch, PassageStore, rows_of
from signsmith.assistant.vectors import Matrix
from signsmith.errors import InputError
from signsmith.evidence.document import Document, Section

pytestmark = pytest.mark.usefixtures("models")


def vectors_by_text(index):
    """Fails unless there is one vector for each passage, and no other."""
    stored, library = Matrix(index), PassageStore(index)
    assert sorted(stored.ids) == sorted(library.ids())
    passages = library.passages(stored.ids.tolist()).values()
    return {passage.with_heading: vector for passage, vector in zip(passages, stored.vectors, strict=True)}


def test_an_update_embeds_only_what_changed_and_an_open_assistant_follows_it(library, index):
    with Assistant(index, SETTINGS) as assistant:
        scabies = assistant.retrieve("scabies mites")[0]
        (library / "secret-scabies.md").unlink()
        (library / "secret-warts.md").rename(library / "renamed.md")
        (library / "secret-moles.md").write_text("# Moles\nMoles may darken in pregnancy.")
        (library / "hives.txt").write_text("Hives\n\nHives are raised itchy welts caused by an allergy.")
        summary = build_index(library, index, SETTINGS)
        assert (summary.added, summary.changed, summary.removed, summary.unchanged) == (2, 1, 2, 3)
        assert summary.embedded == 2
        assert assistant.retrieve("What causes hives?")[0].path == str(library / "hives.txt")
        assert assistant.retrieve("warts")[0].path == str(library / "renamed.md")
        assert not assistant.ask("What is scabies?").answered
        with pytest.raises(InputError, match="no such passage"):
            assistant.passage(scabies.id)
    assert not any("Scabies" in text for text in vectors_by_text(index))
    assert build_index(library, index, SETTINGS).embedded == 0


def test_an_edit_embeds_only_its_passage_and_gives_what_a_first_build_gives(library, index, tmp_path):
    (library / "secret-psoriasis.md").write_text(LEAFLETS["secret-psoriasis.md"].replace("4 weeks", "a month"))
    summary = build_index(library, index, SETTINGS)
    assert (summary.changed, summary.embedded) == (1, 1)
    build_index(library, tmp_path / "fresh", SETTINGS)
    np.testing.assert_equal(vectors_by_text(index), vectors_by_text(tmp_path / "fresh"))


def test_pages_and_sections_are_kept_and_skipped_files_are_named(library):
    (library / "book.pdf").write_bytes(pdf("A textbook of skin", "Vitiligo causes white patches on the skin."))
    (library / "photo.jpg").write_bytes(b"\xff\xd8")
    (library / "broken.pdf").write_bytes(b"%PDF-")
    (library / "withdrawn.md").write_text("---\ntitle: Bleach for vitiligo\nretracted: true\n---\nIt works.")
    steps, index = [], library / "index"
    build_index(library, index, SETTINGS, steps.append)
    summary = build_index(library, index, SETTINGS)
    assert summary.skipped.keys() == {"photo.jpg", "broken.pdf", "withdrawn.md"}
    assert "retracted" in summary.skipped["withdrawn.md"]
    assert steps[-1] == f"Embedding: {summary.passages} of {summary.passages}"
    with Assistant(index, SETTINGS) as assistant:
        assert assistant.retrieve("What is vitiligo?")[0].page == 2
        assert assistant.retrieve("permethrin")[0].section == "Scabies > Treatment"


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_build_resumes(library, tmp_path, monkeypatch, is_killed):
    def interrupt(line):
        if line.startswith("Embedding"):
            shutil.copytree(tmp_path / "index", tmp_path / "killed")  # what a kill would leave
            raise KeyboardInterrupt

    index = tmp_path / ("killed" if is_killed else "index")
    if is_killed:
        monkeypatch.setattr("signsmith.assistant.vectors.SAVE_SECONDS", 0)
    monkeypatch.setattr("signsmith.assistant.indexing.BATCH", 4)
    with pytest.raises(KeyboardInterrupt):
        build_index(library, tmp_path / "index", SETTINGS, interrupt)
    with pytest.raises(InputError, match="unfinished"):
        Assistant(index, SETTINGS)
    summary = build_index(library, index, SETTINGS)
    assert summary.embedded == summary.passages - 4 == len(vectors_by_text(index)) - 4


def test_damaged_vectors_are_named_and_made_again(library, index):
    (index / "vectors.npz").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match="Run `signsmith index` again"):
        Assistant(index, SETTINGS)
    summary = build_index(library, index, SETTINGS)
    assert summary.embedded == summary.passages


def test_mistakes_are_named_and_leave_the_index_alone(library, index, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no literature"):
        build_index(tmp_path / "empty", index, SETTINGS)
    with pytest.raises(InputError, match="not a folder"):
        build_index(tmp_path / "absent", index, SETTINGS)
    with pytest.raises(InputError, match="holds other files"):
        build_index(library, library, SETTINGS)
    with pytest.raises(InputError, match=r"has no config\.json"):
        build_index(library, index, SETTINGS.model_copy(update={"embedder": str(tmp_path / "empty")}))
    with FileLock(index / LOCK_NAME), pytest.raises(InputError, match="Another process"):
        build_index(library, index, SETTINGS)
    with pytest.raises(InputError, match="not an index"):
        Assistant(library, SETTINGS)
    with pytest.raises(InputError, match="was embedded with"):
        Assistant(index, SETTINGS.model_copy(update={"embedder": "another"}))
    assert {path.name for path in library.iterdir()} == LEAFLETS.keys()
    assert Assistant(index, SETTINGS).ask("What is scabies?").answered


def test_keyword_search_ranks_as_sqlite_does_and_leaves_out_an_update_under_way(index):
    store = PassageStore(index)
    keywords, query = KeywordSearch(store), "SELECT rowid FROM stems(?) ORDER BY bm25(stems, 3, 1), rowid"
    with closing(sqlite3.connect(index / "passages.sqlite")) as database:
        expected = [number for (number,) in database.execute(query, ["treatment OR skin OR cream OR absent"])]
    assert len(expected) > 3 and list(keywords.search(["treatment", "skin", "cream", "absent"], 50)) == expected
    before = keywords.search(["cream"], 50)
    store.add(rows_of("new", [Document(id="file:0", origin="file", title="T", sections=(Section(text="A cream."),))]))
    assert keywords.search(["cream"], 50) == before and len(KeywordSearch(store).search(["cream"], 50)) > len(before)


def test_a_newer_or_damaged_index_is_refused(index):
    with closing(sqlite3.connect(index / "passages.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade"):
        Assistant(index, SETTINGS)
    (index / "passages.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(InputError, match="Build the index again"):
        Assistant(index, SETTINGS)


@given(
    st.lists(st.sampled_from(["Skin itches. ", "A long list, " * 30, "\n\n", "x" * 2000, "Is it so? "]), max_size=40)
)
def test_passages_are_bounded_and_lose_no_text(parts):
    document = Document(id="file:0", origin="file", title="T", sections=(Section(text="".join(parts), page=3),))
    pieces = rows_of("key", [document])
    assert all(0 < len(piece.text) <= 1125 and piece.page == 3 for piece in pieces)
    assert "".join("".join(piece.text for piece in pieces).split()) == "".join("".join(parts).split())


def test_a_graph_is_built_once_and_again_if_its_copy_is_damaged_or_cannot_be_kept(tmp_path):
    script = """
import sys
from signsmith.assistant.encoders import DEFAULT_EMBEDDER, AssistantSettings, open_embedder
print(open_embedder(DEFAULT_EMBEDDER, AssistantSettings()).embed(["an itch"])[0, 0], "onnx" in sys.modules)
"""

    def embedded(cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache), "HF_HOME": HF_HOME}
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()

    value, built = embedded(tmp_path)
    assert built == "True" and embedded(tmp_path) == [value, "False"]
    (graph,) = tmp_path.glob("signsmith/*.onnx")
    graph.write_bytes(graph.read_bytes()[:1000])
    assert embedded(tmp_path) == embedded(graph) == [value, "True"]


def test_the_default_path_loads_no_torch_and_a_missing_extra_is_named(built):
    script = f"""
import sys
sys.modules["onnxruntime"] = None
try:
    import signsmith.assistant
except ValueError as error:
    print(type(error).__name__, error)
del sys.modules["onnxruntime"]
from signsmith.assistant.assistant import Assistant
print(Assistant({str(built)!r}).ask("What is scabies?").answered, "torch" in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("InputError This needs onnxruntime. ")
    assert printed.endswith('run: pip install ".[assistant]"\nTrue False\n')
