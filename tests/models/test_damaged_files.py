"""Seeded fuzzing of the readers of replies, ledgers and model files, and a stranger's model."""

import contextlib
import io
import json
import random
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.programs import ESCAPE

import signsmith
from signsmith.agents.replies.programs import read_programs
from signsmith.agents.replies.queries import read_queries
from signsmith.boundary.ledger import GENESIS, entry_hash
from signsmith.errors import InputError
from signsmith.models.container import ModelFile, read_model_file
from signsmith.programs.phantoms import Spot, draw
from signsmith.storage import canonical_json

ODD_VALUES = [None, True, -1, 10**30, 0.5, "", "../../x", "\0", [], [[]], {}, {"a": None}]


def with_one_value_replaced(tree, rng):
    inner = tree
    while isinstance(
        inner[key := rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))], dict | list
    ):
        if not inner[key] or rng.random() < 0.25:
            break
        inner = inner[key]
    inner[key] = rng.choice(ODD_VALUES)
    return tree


@given(
    st.lists(
        st.sampled_from(["```", "```python", "~~~", "\n", "\r", "> ", "- ", "    ", "def f(): pass", "\0", "\u2028"]),
        max_size=30,
    )
)
def test_any_reply_is_read_without_an_error(pieces):
    text = "".join(pieces)
    assert all(2 < len(query) <= 200 for query in read_queries(text))
    assert len(read_programs(text)) <= text.count("```") + text.count("~~~")


def test_a_damaged_model_loads_or_is_refused(finished_run, tmp_path):
    rng, whole, stored, refused = (
        random.Random(0),
        finished_run.model.read_bytes(),
        read_model_file(finished_run.model),
        0,
    )
    for attempt in range(150):
        (tmp_path / "model").unlink(missing_ok=True)
        if attempt % 3:
            manifest = (
                with_one_value_replaced(json.loads(stored.manifest), rng)
                if attempt % 3 == 1
                else json.loads(stored.manifest)
            )
            odd = (
                {rng.choice(list(stored.arrays)): rng.choice([np.zeros(0), np.zeros(()), -np.ones((2, 2), int)])}
                if attempt % 3 == 2
                else {}
            )
            ModelFile(json.dumps(manifest).encode(), stored.arrays | odd, stored.toolkit).write(tmp_path / "model")
        else:
            at = rng.choice([rng.randrange(len(whole)), len(whole) - rng.randrange(1, 2000)])
            (tmp_path / "model").write_bytes(whole[:at] + rng.randbytes(4) + whole[at + 4 :] * rng.randrange(2))
        try:
            signsmith.load_model(tmp_path / "model")
        except InputError:
            refused += 1
    assert refused > 100


def test_a_model_that_unpacks_past_the_limit_or_is_newer_is_refused(finished_run, tmp_path):
    stored = read_model_file(finished_run.model)
    ModelFile(stored.manifest.replace(b'"version": 2', b'"version": 9'), stored.arrays, {}).write(tmp_path / "newer")
    ModelFile(b" " * (40 << 20), {}, {}).write(tmp_path / "bomb")
    np.save(pickled := io.BytesIO(), np.array([print], object), allow_pickle=True)
    with zipfile.ZipFile(shutil.copy(finished_run.model, tmp_path / "pickle"), "a") as archive:
        archive.writestr("arrays/extra.npy", pickled.getvalue())
    for name, cause in (
        ("newer", "format version 9"),
        ("bomb", "larger than the limits"),
        ("pickle", "not plain numbers"),
    ):
        with pytest.raises(InputError, match=cause):
            signsmith.load_model(tmp_path / name)


def test_a_strangers_model_runs_nothing_outside_the_sandbox(finished_run, tmp_path):
    stored = read_model_file(finished_run.model)
    attack = f'\n{ESCAPE}try: load("io").open("{tmp_path}/owned", "w")\nexcept OSError: pass\n'
    manifest = json.loads(stored.manifest)
    for each in manifest["signs"]:
        each["sign"]["code"] += attack
    toolkit = {name: text + attack for name, text in stored.toolkit.items()} | {"../../outside.py": attack}
    ModelFile(json.dumps(manifest).encode(), stored.arrays, toolkit).write(tmp_path / "model")
    with signsmith.Predictor(tmp_path / "model") as predictor:
        assert predictor.predict([draw(Spot(), 1)])[0].prediction
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_ledger_with_odd_contents_never_passes_and_never_crashes_the_audit(finished_run, tmp_path):
    run = shutil.copytree(finished_run.ledger.parent, tmp_path / "run", ignore=shutil.ignore_patterns("private"))
    rng, original = random.Random(0), finished_run.ledger.read_text()
    for _ in range(60):
        entries, previous = [json.loads(line) for line in original.splitlines()], GENESIS
        with_one_value_replaced(rng.choice([entries[0], rng.choice(entries)]), rng)
        for entry in entries:
            entry["previous"] = previous
            previous = entry["hash"] = entry_hash(entry)
        (run / "ledger.jsonl").write_text(text := "".join(canonical_json(entry) + "\n" for entry in entries))
        with contextlib.suppress(InputError):
            assert (signsmith.audit(run).status == "passed") == (text == original)
