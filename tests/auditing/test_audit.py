import csv
import json
import shutil

import pytest
from support.commands import signsmith_json
from support.programs import AREA, PLAIN, program

import signsmith
from signsmith.boundary.ledger import GENESIS, Ledger, entry_hash
from signsmith.boundary.signature import sign_head
from signsmith.errors import InputError
from signsmith.storage import canonical_json, sha256


@pytest.fixture
def handed_over(finished_run, tmp_path):
    """What an auditor gets: the run without `private/`."""
    return shutil.copytree(finished_run.ledger.parent, tmp_path / "run", ignore=shutil.ignore_patterns("private"))


def edit_lines(run, change):
    lines = (run / "ledger.jsonl").read_text().splitlines(keepends=True)
    (run / "ledger.jsonl").write_text("".join(change(lines)))


def rechain(run, change):
    """Rewrite entries, and every hash to match."""
    entries, previous = change([json.loads(line) for line in (run / "ledger.jsonl").read_text().splitlines()]), GENESIS
    for index, entry in enumerate(entries):
        entry |= {
            "index": index,
            "previous": previous,
            "files": {name: sha256((run / name).read_bytes()) for name in entry["files"]},
        }
        previous = entry["hash"] = entry_hash(entry)
    (run / "ledger.jsonl").write_text("".join(canonical_json(entry) + "\n" for entry in entries))


def better_score(entries):
    next(each for each in entries if each["kind"] == "scores")["data"]["overall"]["balanced_accuracy"]["value"] = 0.99
    return entries


def sign_elsewhere(run):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNSMITH_HOME", str(run.parent / "another-machine"))
        ledger = Ledger(run)
        return sign_head(ledger, ledger.entries[0].data["run"])


def faults(run, **options):
    return [fault.name for fault in signsmith.audit(run, **options).faults]


TAMPERING = {
    "ledger-edited": lambda run: edit_lines(
        run, lambda lines: [each.replace('"seed":0', '"seed":1') for each in lines]
    ),
    "ledger-line-removed": lambda run: edit_lines(run, lambda lines: lines[:5] + lines[6:]),
    "ledger-reordered": lambda run: edit_lines(run, lambda lines: [*lines[:5], lines[6], lines[5], *lines[7:]]),
    "ledger-truncated": lambda run: edit_lines(run, lambda lines: lines[:-2]),
    "ledger-truncated within a line": lambda run: edit_lines(run, lambda lines: [*lines[:-1], lines[-1][:50]]),
    "ledger-truncated to nothing": lambda run: edit_lines(run, lambda lines: []),
    "ledger-extended": lambda run: Ledger(run).append("review", {}),
    "ledger-rewritten": lambda run: rechain(run, better_score),
    "wrong-key": lambda run: (rechain(run, better_score), sign_elsewhere(run)),
    "signature-missing": lambda run: (run / "signature.json").unlink(),
    "signature-invalid": lambda run: (run / "signature.json").write_text(
        json.dumps(json.loads((run / "signature.json").read_text()) | {"entries": 3})
    ),
    "program-swapped": lambda run: (run / "programs/final-round-1-program-1.py").write_text(PLAIN),
    "source-swapped": lambda run: next((run / "evidence").iterdir()).write_text("{}"),
    "model-swapped": lambda run: shutil.copy(run / "models/fold-1.signsmith", run / "model.signsmith"),
    "file-changed": lambda run: (run / "report.html").write_text("99%"),
    "file-missing": lambda run: (run / "models/fold-2.signsmith").unlink(),
}


def test_an_untouched_run_passes_without_its_private_folder(handed_over, finished_run, tmp_path):
    result = signsmith_json("audit", handed_over, "--offline", "--export", tmp_path / "evidence")
    assert (result["status"], result["faults"], len(result["test_openings"])) == ("passed", [], 3)
    assert result["quotes"] > len(finished_run.signs)
    with (tmp_path / "evidence/evidence.csv").open() as file:
        assert {row["sign"] for row in csv.DictReader(file)} == {sign.name for sign in finished_run.signs}
    assert (tmp_path / "evidence/evidence.bib").read_text().startswith("@")
    assert "TY  - " in (tmp_path / "evidence/evidence.ris").read_text()


@pytest.mark.parametrize("case", TAMPERING)
def test_each_kind_of_tampering_fails_by_name(handed_over, case):
    TAMPERING[case](handed_over)
    result = signsmith_json("audit", handed_over, "--offline", exit_code=5)
    assert [fault["name"] for fault in result["faults"]] == [case.split()[0]]


def test_on_another_machine_the_audit_is_incomplete_until_it_has_the_anchor(handed_over, finished_run, fresh_home):
    assert signsmith_json("audit", handed_over, "--offline", exit_code=6)["faults"][0]["name"] == "no-anchor"
    assert faults(handed_over, anchor=finished_run.anchor) == []


def test_a_well_signed_run_still_fails_if_it_opened_test_data_early(handed_over):
    rechain(
        handed_over,
        lambda entries: sorted(
            entries, key=lambda each: (each["index"] > 1, each["kind"] != "test_opened" and each["index"] > 1)
        ),
    )
    assert set(faults(handed_over, anchor=sign_elsewhere(handed_over))) == {"seal-broken"}


def test_a_well_signed_run_still_fails_if_a_quote_is_not_in_its_source(handed_over):
    from signsmith.models.container import ModelFile, read_model_file

    stored = read_model_file(handed_over / "model.signsmith")
    altered = stored.manifest.replace(b"one half does not match", b"one half does match")
    ModelFile(altered, stored.arrays, stored.toolkit).write(handed_over / "model.signsmith")
    rechain(handed_over, list)
    assert set(faults(handed_over, anchor=sign_elsewhere(handed_over))) == {"evidence-failed"}


def test_a_ledger_cut_back_cannot_be_resumed_into_a_fresh_signature(handed_over, small_study):
    edit_lines(handed_over, lambda lines: lines[:-8])
    with pytest.raises(InputError, match="lost lines"):
        signsmith.run(small_study, handed_over)


def test_replay_reproduces_the_models_and_scores_from_the_folder_and_cohort(
    handed_over, finished_run, small_study, tmp_path
):
    result = signsmith_json("replay", handed_over, small_study.cohort.path)
    assert result["reproduced"] and len(result["models"]) == 4
    assert result["balanced_accuracy"] == finished_run.balanced_accuracy
    (tmp_path / "fewer.csv").write_text("\n".join(small_study.cohort.path.read_text().splitlines()[:-1]))
    (tmp_path / "images").symlink_to(small_study.cohort.path.parent / "images")
    with pytest.raises(InputError, match="not the run's cohort"):
        signsmith.replay(handed_over, tmp_path / "fewer.csv")


def test_replay_notices_a_score_that_the_programs_do_not_give(small_study, tmp_path, fresh_home):
    (tmp_path / "own.py").write_text(program(AREA))
    signsmith.run(small_study.changed({"program": tmp_path / "own.py"}), tmp_path / "run")
    rechain(tmp_path / "run", better_score)
    ledger = Ledger(tmp_path / "run")
    sign_head(ledger, ledger.entries[0].data["run"])
    result = signsmith.replay(tmp_path / "run")
    assert (result.reproduced, result.scores_match, all(result.models.values())) == (False, False, True)


def test_a_rejected_sign_stays_out_of_later_runs_until_it_is_accepted(small_study, tmp_path, fresh_home):
    (tmp_path / "own.py").write_text(PLAIN)
    study, first = small_study.changed({"program": tmp_path / "own.py"}), tmp_path / "first"
    signsmith.run(study, first)
    signsmith_json(
        "review", first, "Area", "--reject", "--reason", "It depends on the zoom.", "--reviewer", "A. Tester"
    )
    audited = signsmith.audit(first)
    assert (audited.status, audited.reviews[0]["reason"]) == ("passed", "It depends on the zoom.")
    (tmp_path / "own.py").write_text(PLAIN.replace("def area", "def renamed"))
    assert [sign.name for sign in signsmith.run(study, tmp_path / "second").signs] == ["spread"]
    signsmith.review(first, "area", accept=True, reason="The zoom is fixed.", reviewer="A. Tester")
    assert len(signsmith.run(study, tmp_path / "third").signs) == 2
    (first / "report.html").write_text("99%")
    with pytest.raises(InputError, match="fails its audit"):
        signsmith.review(first, "area", accept=True, reason="To get a new signature.", reviewer="A. Tester")
