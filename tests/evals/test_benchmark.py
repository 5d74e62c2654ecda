"""The whole instrument, on drawn images."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from sklearn.metrics import balanced_accuracy_score
from support.dropping import dropped_in
from support.programs import ASYMMETRY, program, reply, sign
from typer.testing import CliRunner

from signsmith import InputError, audit, extras
from signsmith.boundary.ledger import read_entries
from signsmith.cli import app
from signsmith.cohort.loading import load_cohort
from signsmith.cohort.splits import plan_folds
from signsmith.errors import WaitingForReply
from signsmith.evals import Plan, benchmark, estimate, plots, sign_searches
from signsmith.evals.arm_selection import Lineup
from signsmith.evals.arms import Description
from signsmith.evals.job import BenchmarkJob
from signsmith.evals.sign_arms import sign_arms
from signsmith.evals.sign_searches import Variant
from signsmith.evals.tuning import FAMILIES
from signsmith.evidence.readers import read_folder
from signsmith.jobs.demo import write_demo
from signsmith.metrics.significance import permuted_within
from signsmith.models.loading import load_signs
from signsmith.spreadsheet import to_csv

ARMS = ("signs", "no-shap", "learner:tree", "deletion", "permutations", "random-weights")
DRAW = plots.plots


def plan(*arms, **settings):
    small = {"seeds": 1, "fractions": (), "shifts": False, "resamples": 200, "permutations": 20}
    return Plan(arms=arms, **small | settings)


def entries(folder, kind):
    return [entry for entry in read_entries(folder / "ledger.jsonl") if entry.kind == kind]


def table(folder, name):
    return list(csv.DictReader((folder / "tables" / f"{name}.csv").read_text().splitlines()))


def held_out_calls(folder, name):
    arm = next(Description(**entry.data) for entry in entries(folder, "arm") if entry.data["name"] == name)
    saved = [np.load(path) for path in sorted(folder.glob("private/predictions/*"))]
    return np.concatenate([each[key] for each in saved for key in each if re.match(f"{arm.digest}.*calls", key)])


def relabelled(study, folder, change):
    """The study on a copy of its cohort, whose table `change` has edited."""
    shutil.copytree(study.cohort.path.parent, folder)
    rows = list(csv.DictReader((path := folder / "labels.csv").read_text().splitlines()))
    change(rows)
    path.write_text(to_csv([list(rows[0]), *(row.values() for row in rows)]))
    return study.changed({"cohort.path": path})


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(plots, "plots", lambda _: {})


@pytest.fixture(scope="module")
def finished(small_study, tmp_path_factory):
    """A baseline in one call, and sign arms in a second, with no torch."""

    def add_wards(rows):
        for number, row in enumerate(rows):
            row["ward"] = "rare" if number < 3 else "east" if number % 2 else "west"

    out = tmp_path_factory.mktemp("benchmark")
    study = relabelled(small_study, tmp_path_factory.mktemp("wards") / "cohort", add_wards)
    study = study.changed({"cohort.subgroups": ["ward"]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNSMITH_HOME", str(home := tmp_path_factory.mktemp("home")))
        patch.setitem(extras.MODULES, "torch", ("a_library_that_is_not_installed",))
        patch.setattr(plots, "plots", lambda _: {})
        benchmark(study, out, plan("handcrafted"))
        patch.setattr(plots, "plots", DRAW)
        return study, out, home, benchmark(study, out, plan(*ARMS))


@pytest.fixture
def copied(finished, tmp_path, monkeypatch):
    study, out, home, _ = finished
    monkeypatch.setenv("SIGNSMITH_HOME", str(shutil.copytree(home, tmp_path / "home")))
    return study, shutil.copytree(out, tmp_path / "copy")


def test_the_reported_score_is_the_frozen_models_on_the_outer_folds(finished):
    study, out, _, result = finished
    cohort, signs = load_cohort(study.cohort), next(arm for arm in result.arms if arm.name == "signs")
    digest, by_fold = entries(out, "fitted")[3].data["arm"], []
    for fold in plan_folds(cohort, study.seed).folds:
        calls = np.load(out / "private" / "predictions" / f"call-2-{fold.name}.npz")[
            f"{digest}-1-0-{fold.name}.plain.calls"
        ]
        by_fold.append(balanced_accuracy_score(cohort.labels[fold.test], calls))
        [model] = out.glob(f"searches/*/models/{fold.name}.signsmith")
        assert load_signs(model).manifest.development_fingerprint == cohort.fingerprint(fold.development)
    assert signs.balanced_accuracy == pytest.approx(np.mean(by_fold))
    assert signs.balanced_accuracy > 0.65
    assert float(table(out, "deletion")[0]["All signs"]) == pytest.approx(100 * signs.balanced_accuracy, abs=1e-3)


def test_each_call_freezes_everything_and_then_opens_each_fold_once(finished):
    _, out, _, result = finished
    kinds = [entry.kind for entry in read_entries(out / "ledger.jsonl")]
    second = kinds[len(kinds) - kinds[::-1].index("benchmark_called") :]
    assert not {"fitted", "searched", "frozen"} & set(second[second.index("test_opened") :])
    assert [entry.data["openings"] for entry in entries(out, "test_opened")] == [1, 1, 1, 2, 2, 2]
    assert "handcrafted" not in entries(out, "test_opened")[-1].data["arms"]
    assert result.test_openings == 2


def test_what_an_auditor_gets_passes_and_names_no_patient(copied):
    _, out = copied
    shutil.rmtree(out / "private")
    checked = audit(out)
    assert (checked.status, checked.faults) == ("passed", []) and checked.quotes
    for path in out.rglob("*"):
        assert path.is_dir() or not any(word in path.read_bytes() for word in (b"mole-0", b"person-0", b'"rare"'))
    next(out.glob("searches/*/models/*")).write_bytes(b"another model")
    assert [fault.name for fault in audit(out).faults] == ["model-swapped"]


def test_the_report_marks_arms_and_lists_what_was_not_run(finished):
    _, out, _, result = finished
    assert 'pip install ".[torch]"' in result.not_run["random-weights"]
    assert table(out, "accuracy")[0]["Method"] == "Signs (no language model)"
    assert "cannot differ" in table(out, "ablations")[1]["Variant"]
    assert [row["Value"] for row in table(out, "subgroups")] == [
        "unnamed group 1",
        "unnamed group 2",
        "too small to show: 1",
    ]
    assert {path.suffix for path in result.tables + result.plots} == {".md", ".csv", ".tex", ".pdf", ".png"}
    assert float(table(out, "permutations")[0]["Permuted"]) == pytest.approx(50, abs=7)


def test_the_same_call_again_fits_and_opens_nothing(copied, finished):
    study, out = copied
    result = benchmark(study, out, plan("signs", "handcrafted"))
    assert (result.arms, result.test_openings) == (finished[3].arms, 2)
    assert len(entries(out, "fitted")) == len(entries(finished[1], "fitted"))


def test_an_arm_is_the_same_without_the_field_that_the_first_release_did_not_record(finished):
    recorded = {entry.data["name"]: entry.data for entry in entries(finished[1], "arm")}
    assert {name: data["permutations"] for name, data in recorded.items() if data["permutations"]} == {
        "permutations": 20
    }
    for data in recorded.values():
        older = {key: value for key, value in data.items() if key != "permutations"}
        assert Description.from_ledger(older) == Description.from_ledger(data)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("permutations", ["permutations@openai:Local"]),
        ("signs@OpenAI:local", ["signs@openai:Local"]),
        ("learner:svm", ["learner:svm@openai:Local"]),
        ("learner", [f"learner:{name}@openai:Local" for name in FAMILIES]),
        ("probe", ["probe:resnet-50"]),
    ],
)
def test_an_arm_is_selected_without_its_author_or_its_variant(asked, expected, small_study, tmp_path):
    study, asking = small_study.changed({"author.name": "openai:Local"}), plan(asked, encoders=("microsoft/resnet-50",))
    lineup = Lineup(study, asking, load_cohort(study.cohort), tmp_path, None)
    assert [arm.description.name for arm in lineup.arms] == expected


def test_a_changed_toolkit_outdates_sign_arms_and_leaves_baselines(copied, monkeypatch):
    study, out = copied
    monkeypatch.setattr(sign_searches, "DECIDING_CODE", sign_searches.DECIDING_CODE[1:])
    result = benchmark(study, out, plan("handcrafted"))
    assert [arm.name for arm in result.arms] == ["handcrafted"] and result.test_openings == 2
    assert result.not_run["signs"].startswith("Out of date")
    assert not (out / "tables" / "deletion.md").exists()
    assert audit(out).status == "passed"


def test_validation_only_opens_nothing_and_an_interrupted_call_resumes(copied, monkeypatch):
    study, out = copied
    report, more = (out / "report.md").read_text(), plan("learner:svm")
    result = benchmark(study, out, more.model_copy(update={"validation_only": True}))
    assert all(arm.validation and arm.balanced_accuracy is None for arm in result.arms)
    assert result.test_openings == 2 and (out / "report.md").read_text() == report
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(BenchmarkJob, "test", lambda *_: sys.exit())
        benchmark(study, out, more)
    resumed = {arm.name: arm for arm in benchmark(study, out, more).arms}["learner:svm"]
    assert resumed.balanced_accuracy and resumed.validation == result.arms[-1].validation
    assert audit(out).status == "passed"


def test_a_ledger_that_lost_an_opening_is_not_signed_again(copied):
    study, out = copied
    lines = (ledger := out / "ledger.jsonl").read_text().splitlines(keepends=True)
    ledger.write_text("".join(lines[: entries(out, "benchmark_called")[1].index]))
    with pytest.raises(InputError, match="not the one that was signed"):
        benchmark(study, out, plan("signs"))


def test_each_search_of_an_exchange_has_its_own_folder_and_is_estimated(copied, tmp_path):
    study, out = copied
    study = study.changed({"author.name": f"exchange:{tmp_path / 'post'}", "author.wait": False})
    [expected] = estimate(study, out, plan("signs", "deletion", seeds=2))
    assert expected.calls == 2 * 3 * 2  # seeds, folds, and queries and programs
    with pytest.raises(WaitingForReply):
        benchmark(study, out, plan("signs", seeds=2))
    requests = list((tmp_path / "post").rglob("*.request.md"))
    assert (len(requests), len({path.parent for path in requests})) == (6, 2)
    assert len(entries(out, "test_opened")) == 6


def test_a_further_author_gets_a_signs_arm_and_is_compared_with_the_first(copied, tmp_path, monkeypatch):
    study, out = copied
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study.model_dump(mode="json", exclude_defaults=True)))
    command = ["benchmark", "study.toml", "--out", str(out), "--authors", "exchange:post", "--arms", "signs"]
    command += ["--seeds=1", "--fractions=1", "--no-shifts", "--resamples=200", "--no-wait", "--json"]
    cited = {"source": read_folder(study.evidence.literature).documents[0].id, "quote": ASYMMETRY}
    written = sign("asymmetry", "return tk.mirror_asymmetry(scene.lesion)[0]", **cited)
    for job, text in (("queries", "mole border"), ("programs", reply(program(written)))):
        assert isinstance(CliRunner().invoke(app, command).exception, WaitingForReply)
        assert len(entries(out, "test_opened")) == 6
        for request in (tmp_path / "post").glob(f"*/*-{job}.request.md"):
            request.with_name(request.name.replace("request", "reply")).write_text(text)
    arms = {arm["name"]: arm for arm in json.loads(CliRunner().invoke(app, command).stdout)["arms"]}
    assert [arms[name]["no_language_model"] for name in ("signs", "signs@exchange:post")] == [True, False]
    assert entries(out, "test_opened")[-1].data["arms"] == ["signs@exchange:post"]
    own, further = held_out_calls(out, "signs"), held_out_calls(out, "signs@exchange:post")
    [row] = table(out, "agreement")
    assert row["Between"] == "Signs (no language model) and Signs, by exchange:post"
    assert float(row["Same call"]) == pytest.approx(100 * (own == further).mean(), abs=1e-3)


def test_a_further_author_is_not_given_the_studys_server_or_key(small_study):
    own = {"name": "openai:local", "base_url": "http://127.0.0.1:1/v1", "key_variable": "HOSPITAL_KEY"}
    arms = sign_arms(small_study.changed({"author": own}), plan(authors=("anthropic:other",)), "", None)
    further = next(arm for arm in arms if arm.description.name == "signs@anthropic:other").variant.study.author
    assert (further.base_url, further.key_source) == (None, "ANTHROPIC_API_KEY")


def test_the_command_answers_with_json_and_names_a_mistake(copied):
    study, out = copied
    command = ["benchmark", str(study.cohort.path), "--task", study.task, "--out", str(out), "--resamples", "100"]
    answer = CliRunner().invoke(
        app, [*command, "--arms", "handcrafted", "--seeds=1", "--fractions=1", "--no-shifts", "--json"]
    )
    assert json.loads(answer.stdout)["arms"][0]["name"] == "handcrafted"
    mistakes = {"--arms=handcraft": "did you mean handcrafted", "--fractions=10,25": "--fractions", "--seed=1": "seed"}
    for mistake, message in mistakes.items():
        error = CliRunner().invoke(app, [*command, mistake]).exception
        assert isinstance(error, InputError) and message in str(error)


def test_a_baseline_takes_one_new_file(copied, tmp_path):
    study, out = copied
    with dropped_in("signsmith.evals.baselines", "benchmark.md", "mean_colour", tmp_path):
        with pytest.raises(InputError, match="did you mean mean-colour"):
            benchmark(study, out, plan("mean-color"))
        result = benchmark(study, out, plan("mean-colour"))
    assert next(arm for arm in result.arms if arm.name == "mean-colour").interval
    assert [row["Baseline"] for row in table(out, "comparisons")] == ["Handcrafted + RF", "Mean colour"]


@pytest.mark.slow
def test_fractions_rerun_the_search_and_shifts_reuse_the_frozen_models(copied, monkeypatch):
    study, out = copied
    monkeypatch.setattr(plots, "plots", DRAW)
    arms = "signs", "handcrafted", "permuted-search"
    result = benchmark(study, out, plan(*arms, fractions=(0.5,), shifts=True))
    models = out.glob("searches/*-50pc-*/models/*")
    assert [load_signs(path).manifest.development_images for path in models] == [24] * 3
    assert len(entries(out, "searched")) == 3
    signs, handcrafted, lead = table(out, "efficiency")
    assert float(lead["50%"]) == pytest.approx(float(signs["50%"]) - float(handcrafted["50%"]), abs=1e-3)
    assert any(float(row["Brightness"]) for row in table(out, "shifts"))
    assert {"efficiency.pdf", "shifts.pdf"} <= {path.name for path in result.plots}
    scored = {arm.name: arm.balanced_accuracy for arm in result.arms}
    assert scored["permuted-search"] < scored["signs"] - 0.1


@pytest.mark.slow
def test_searches_that_are_said_not_to_differ_do_not(small_study, tmp_path, monkeypatch):
    study = small_study.changed({"budget.rounds": 3})
    assert Variant(study).settings == Variant(study.changed({"feedback": "shuffled"})).settings
    monkeypatch.setattr(Variant, "settings", property(lambda self: [self.study.feedback, self.study.without]))
    benchmark(study, tmp_path, plan("signs", "shuffled-feedback", "runtime-only", validation_only=True))
    assert len(entries(tmp_path, "searched")) == 3
    assert len({entry.data["choice"]["model"] for entry in entries(tmp_path, "fitted")}) == 3  # one for each fold


@pytest.mark.slow
def test_with_labels_permuted_the_whole_pipeline_scores_at_chance(tmp_path):
    def permute(rows):
        labels, sites = (np.array([row[name] for row in rows]) for name in ("label", "site"))
        for row, label in zip(rows, permuted_within(labels, sites, np.random.default_rng(0)), strict=True):
            row["label"] = str(label)

    study = write_demo(tmp_path / "true", per_class=40).changed({"sandbox.kind": "kernel", "budget.rounds": 2})
    result = benchmark(
        relabelled(study, tmp_path / "permuted", permute), tmp_path / "out", plan("signs", "handcrafted")
    )
    for arm in result.arms:  # a standard error is 3.2 points, and a forest that saw its test labels scores over 90
        assert arm.balanced_accuracy == pytest.approx(0.5, abs=0.08)
    assert len(result.arms) == 2


def test_every_file_that_decides_a_sign_arm_exists():
    package = Path(sign_searches.__file__).parents[1]
    assert all(list(package.glob(pattern)) for pattern in sign_searches.DECIDING_CODE)
