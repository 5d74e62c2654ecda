import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from support.clinics import BLUE, GREEN, RED
from support.commands import signsmith_json
from support.programs import program, reply
from support.upgrades import upgraded_environment

from signsmith import InputError, audit, load_model, predict, run
from signsmith.cohort import decoding
from signsmith.cohort.loading import load_cohort
from signsmith.jobs.refine.approval import approve, roll_back, status
from signsmith.jobs.refine.journal import open_journal
from signsmith.jobs.refine.patient_split import PatientSplit
from signsmith.models.signs import SignModel
from signsmith.runs import registry
from signsmith.runs.aliases import read_aliases
from signsmith.sandbox.pool import Sandbox


def signs(clinic):
    return sorted(sign.name for sign in load_model(clinic.out).signs)


def alerts(result):
    return [alert.kind for alert in result.alerts]


def test_a_better_challenger_is_promoted_and_can_be_rolled_back(clinic, server, night):
    first = night()
    assert (first.status, first.images.new, first.images.held_back, signs(clinic)) == (
        "promoted",
        40,
        20,
        ["blue", "green"],
    )
    clinic.add(60)
    second = night()
    assert (second.status, second.champion_because, second.test.patients) == ("promoted", "won", 50)
    assert signs(clinic) == ["blue", "green", "red"]
    assert "It won." in second.digest.read_text()
    assert predict(clinic.out, [clinic.folder / clinic.rows[0][0]])[0].prediction == clinic.rows[0][1]

    clinic.add(10)
    third = night(refine__rounds=0)
    assert (third.status, third.images.testable, third.test) == ("kept", 4, None)  # the 50 chose the champion
    assert roll_back(clinic.out, "ada").champion == first.champion
    assert signs(clinic) == ["blue", "green"]
    with pytest.raises(InputError, match="no earlier champion"):
        roll_back(clinic.out, "ada")
    checked = audit(clinic.out)
    assert (checked.status, len(checked.outbound), len(checked.test_openings)) == ("passed", len(server.requests), 1)
    for path in clinic.out.rglob("*.*"):
        assert "private" in path.parts or not any(word in path.read_bytes() for word in (b"secret-", b"person-"))


@pytest.mark.parametrize("decline", [False, True])
def test_a_winner_can_wait_for_a_person(clinic, night, decline):
    night()
    clinic.add(60)
    for _ in range(2):
        result = night(refine__approval=True)
        assert (result.status, alerts(result), signs(clinic)) == ("needs_attention", ["approval"], ["blue", "green"])
    assert status(clinic.out).waiting_test.won
    assert approve(clinic.out, "ada", decline=decline).waiting is None
    assert ("red" in signs(clinic)) != decline
    assert night(refine__approval=True, refine__rounds=0).status == "kept"
    assert audit(clinic.out).status == "passed"
    with pytest.raises(InputError, match="No challenger"):
        approve(clinic.out, "ada")


def test_only_what_is_new_is_decoded_and_measured(clinic, server, night, monkeypatch):
    night(refine__rounds=0)
    decoded, measured, read, measure = [], set(), decoding.decode, Sandbox.measure
    monkeypatch.setattr(decoding, "decode", lambda path, scale: decoded.append(path) or read(path, scale))
    monkeypatch.setattr(Sandbox, "measure", lambda *given: measured.update(given[2]) or measure(*given))
    quiet = night(refine__rounds=0)
    assert (quiet.status, quiet.challenger, decoded, measured, len(server.requests)) == ("kept", None, [], set(), 1)

    clinic.add(4)
    clinic.rows[0][1] = "melanoma"
    del clinic.rows[1]
    clinic.save()
    images = night(refine__rounds=0, refine__fewest_patients=100).images
    assert (images.new, images.removed, images.relabelled, len(decoded)) == (4, 1, 1, 4)
    cohort = load_cohort(clinic.study().cohort)
    development = np.flatnonzero(PatientSplit.read(clinic.out / "private/roster.json").development(cohort))
    probes = sorted(development, key=cohort.digests.__getitem__)[:16]  # which every fit measures again
    assert measured <= {row for row in development if row >= 39 or row in probes}


def test_a_champion_from_before_an_upgrade_is_tested_with_its_own_toolkit(clinic, server, night, tmp_path):
    first = night()
    clinic.add(60)
    second = signsmith_json(*clinic.arguments("refine", server), exit_code=10, env=upgraded_environment(tmp_path))
    assert (
        second["test"]["won"] and load_model(clinic.out).toolkit != load_model(clinic.out / first.champion.path).toolkit
    )
    assert audit(clinic.out).status == "passed"


def test_an_image_with_no_result_counts_against_its_model(clinic, night, monkeypatch):
    night()
    clinic.add(60)
    infer = SignModel.infer

    def failing(model, inputs):
        return replace(infer(model, inputs), problems=dict.fromkeys(range(len(inputs.items)), "It crashed."))

    monkeypatch.setattr(SignModel, "infer", failing)
    result = night()
    assert (result.test.won, result.test.champion, result.test.challenger) == (False, 0, 0)
    assert any("no result from the challenger, and count as wrong. It crashed." in note for note in result.notes)


def test_tests_are_paced_counted_and_limited(clinic, server, night):
    server.script = lambda prompt: reply(program(RED))
    settings = {"refine__rounds": 0, "refine__openings": 2, "refine__cache_mb": 0}
    night(**settings)
    results = []
    for patients in (20, 2, 20, 12):
        clinic.add(patients)
        results.append(night(**settings))
    assert [each.test and each.test.patients for each in results] == [30, None, 40, None]
    assert [each.status for each in results[:3]] == ["kept"] * 3
    assert alerts(results[3]) == ["worn"]
    assert registry.total("opening", load_cohort(clinic.study().cohort).digests) == 2
    assert len(list(clinic.out.glob("models/*"))) == 2  # the champion, and the latest challenger
    assert sqlite3.connect(clinic.out / "private/pixels-1.sqlite").execute("SELECT * FROM entries").fetchall() == []
    assert audit(clinic.out).status == "passed"


def test_the_author_hears_what_failed_and_each_feedback_is_counted_once(clinic, server, night):
    broken = program(GREEN, BLUE.replace("..., 2", "..., 7"))
    server.script = lambda prompt: reply(broken) if len(server.requests) == 1 else "Nothing more."
    for _ in range(3):
        night()
    assert all('"failed": "IndexError"' in request.prompt for request in server.requests[1:])
    first, second, third = (each["feedback_bits"] for each in audit(clinic.out).outbound)
    assert first == third < second
    bound = night(budget__feedback_bits=first + second + third)
    assert (len(server.requests), bound.status) == (3, "kept")
    assert "bits of feedback" in bound.digest.read_text()


def test_budgets_hold_by_night_and_by_month(clinic, server, night):
    prices = {"author__dollars_per_million_input": 100, "author__dollars_per_million_output": 100}
    limits = prices | {"refine__monthly_dollars": 1.6, "budget__dollars": 1.1}
    assert night(**limits).spent.calls == 1
    clinic.add(2)
    assert night(days=0, **limits).spent.calls == 0
    results = [night(**limits) for _ in range(3)]
    assert [each.spent.calls for each in results] == [1, 0, 0]
    assert 0.6 < results[-1].spent_this_month.dollars <= 1.6
    assert night(days=31, **limits).spent.calls == 1


def test_drift_at_one_site_is_told_once(clinic, night):
    night()
    clinic.add(50)
    clinic.add(50, "south", green=40)
    result = night(refine__rounds=0)
    assert [(each.site, each.sign) for each in result.drift] == [("unnamed site 2", "green")]
    assert alerts(result) == ["drift"]
    clinic.add(2)
    assert night(refine__rounds=0).status == "kept"


def test_a_misspelled_label_is_left_out_and_a_lost_class_needs_approval(clinic, server, night):
    clinic.add(20, labels=("keloid",))
    night()
    clinic.rows[:] = [row for row in clinic.rows if row[1] != "keloid"]
    clinic.add(80)
    server.script = lambda prompt: reply(program(RED))
    clinic.add(1, labels=("melanomma",))
    result = night()
    assert "unnamed class 1" in result.alerts[0].text and read_aliases(clinic.out)["unnamed class 1"] == "melanomma"
    assert (alerts(result), result.champion_changed) == (["cohort"] * 3 + ["approval"], False)


def test_a_runs_model_can_be_the_first_champion(clinic, server, night):
    earlier = run(clinic.study(server), clinic.folder / "run")
    clinic.add(60)
    first = night(champion=clinic.folder / "run")
    assert (first.champion.fingerprint, first.images.held_back, first.spent.calls) == (earlier.fingerprint, 30, 0)
    second = night(champion=clinic.folder / "run")
    assert (second.champion_because, second.test.patients) == ("won", 30)
    assert audit(clinic.out).status == "passed"


def test_a_night_waits_for_an_exchanges_reply(clinic):
    arguments = [*clinic.arguments("refine", None), "--author", f"exchange:{clinic.folder / 'mail'}"]
    assert signsmith_json(*arguments, exit_code=3)["status"] == "waiting"
    assert signsmith_json("status", clinic.out)["last_night"]["status"] == "waiting"


def test_what_only_the_roster_or_the_home_knows_cannot_be_lost_unnoticed(clinic, night, monkeypatch):
    night()
    (clinic.out / "private/roster.json").unlink()
    clinic.add(2)
    with pytest.raises(InputError, match="who is held back"):
        night()
    with pytest.raises(InputError, match="different task"):
        night(task="something else")
    monkeypatch.setenv("SIGNSMITH_HOME", str(clinic.folder / "elsewhere"))
    with pytest.raises(InputError, match="another SIGNSMITH_HOME"):
        night()


def test_tampering_fails_the_audit_and_earns_no_signature(clinic, night):
    night()
    clinic.add(60)
    night()
    older = next(clinic.out.glob("models/night-1-*"))
    cases = [
        ("model.signsmith", lambda _: older.read_bytes(), "model-swapped"),
        ("nights/0002/ledger.jsonl", lambda text: b"".join(text.splitlines(True)[:-1]), "ledger-truncated"),
        ("nights/0001/ledger.jsonl", lambda text: text.replace(b"green", b"grene"), "ledger-edited"),
        ("nights/0001/programs/night-1-round-1-program-1.py", lambda text: text + b"#", "program-swapped"),
        ("ledger.jsonl", lambda text: b"".join(text.splitlines(True)[:-1]), "ledger-truncated"),
    ]
    for name, change, fault in cases:
        original = (path := clinic.out / name).read_bytes()
        path.write_bytes(change(original))
        assert fault in [each.name for each in audit(clinic.out).faults], name
        if name == "ledger.jsonl":
            with pytest.raises(InputError, match="last signed"):
                night()
        path.write_bytes(original)
    assert audit(clinic.out).status == "passed"
    assert status(clinic.out).last_night.night == 2


def test_a_promotion_without_a_won_test_fails_the_audit(clinic, night):
    night()
    night(refine__fewest_patients=100)
    with open_journal(clinic.out) as journal:
        journal.promote(journal.latest, "won")
    assert [each.name for each in audit(clinic.out).faults] == ["promotion-unearned"]
