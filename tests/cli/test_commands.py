"""The command line, as scripts and people use it."""

import csv
import io
import os
import shutil
import signal
import subprocess

import pytest
from support.commands import SIGNSMITH, signsmith, signsmith_json
from support.model_servers import OpenAIServer
from support.programs import PLAIN, reply


@pytest.fixture
def cohort(small_study, tmp_path):
    return shutil.copytree(small_study.cohort.path.parent, tmp_path / "cohort")


def edit(path, old, new, count=-1):
    path.write_text(path.read_text().replace(old, new, count))


MISTAKES = {
    "mole-005.jpg": lambda cohort: (cohort / "images/mole-005.jpg").write_bytes(b"not a picture"),
    "mole-007.jpg": lambda cohort: (cohort / "images/mole-007.jpg").unlink(),
    "diagnosiss": lambda cohort: edit(cohort / "study.toml", "[cohort]", '[cohort]\nlabel_column = "diagnosiss"'),
    "too small to split": lambda cohort: edit(cohort / "labels.csv", '"nevus"', '"wart"', 1),
    "did you mean network.offline": lambda cohort: edit(cohort / "study.toml", "offline", "ofline"),
    "nowhere": lambda cohort: edit(cohort / "study.toml", '"literature"', '"nowhere"'),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_before_any_model_is_called(cohort, tmp_path, cause):
    MISTAKES[cause](cohort)
    with OpenAIServer(str) as server:
        author = ("--author", "openai:any", "--set", f"author.base_url={server.url}")
        result = signsmith_json("run", cohort / "study.toml", *author, "--out", tmp_path / "run", exit_code=2)
    assert cause in result["error"]
    assert server.requests == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("run", "--no-such-option"), "No such option"),
        (("run", "."), "--task"),
        (("run", "missing.csv", "--task", "a versus b"), "does not exist"),
        (("predict", "missing.signsmith", __file__), "Cannot read the model"),
        (("audit", "."), "is not a run"),
    ],
)
def test_a_wrong_command_answers_in_json_too(arguments, cause, tmp_path):
    assert cause in signsmith_json(*arguments, exit_code=2, cwd=tmp_path)["error"]


def test_init_writes_a_study_that_check_reads_and_absent_patient_ids_are_said(cohort, tmp_path):
    rows = (line.rpartition(",")[0] for line in (cohort / "labels.csv").read_text().splitlines())
    (cohort / "labels.csv").write_text("\n".join(rows))
    assert signsmith_json("init", "cohort/labels.csv", cwd=tmp_path)["positive"] == "melanoma"
    checked = signsmith("check", tmp_path / "study.toml").stdout
    assert "72 images" in checked and "no patient ids" in checked
    assert "already exists" in signsmith_json("init", "cohort/labels.csv", cwd=tmp_path, exit_code=2)["error"]


def test_predict_needs_only_the_model_file_and_keeps_a_file_name_as_text(finished_run, cohort, tmp_path, fresh_home):
    shutil.copy(finished_run.model, tmp_path / "model.signsmith")
    shutil.copy(cohort / "images/mole-001.jpg", tmp_path / "=1+1.JPG")
    (row,) = csv.DictReader(io.StringIO(signsmith("predict", "model.signsmith", "=1+1.JPG", cwd=tmp_path).stdout))
    (answer,) = signsmith_json("predict", "model.signsmith", "=1+1.JPG", cwd=tmp_path)["predictions"]
    assert (row["image"], row["prediction"]) == ("'=1+1.JPG", answer["prediction"])
    assert float(row["probability_nevus"]) == answer["probabilities"]["nevus"]
    assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-5)


def test_ctrl_c_ends_cleanly_and_the_same_command_resumes_without_repeating_a_call(cohort, tmp_path, fresh_home):
    with OpenAIServer(lambda _: reply(PLAIN)) as server:
        arguments = ["run", str(cohort / "study.toml"), "--ungrounded", "--rounds", "2", "--out", str(tmp_path / "run")]
        arguments += ["--author", "openai:any", "--set", f"author.base_url={server.url}"]
        # A suite started in the background ignores Ctrl-C, and so would its children.
        as_on_a_terminal = ["env", "--default-signal=INT", *SIGNSMITH, *arguments]
        with subprocess.Popen(as_on_a_terminal, stderr=subprocess.PIPE, text=True) as first:
            next(line for line in first.stderr if "frozen with" in line)
            first.send_signal(signal.SIGINT)
            assert ("Traceback" not in first.stderr.read(), first.wait()) == (True, 130)
        result = signsmith_json(*arguments)
    assert result["balanced_accuracy"] > 0.5
    assert result["usage"]["calls"] == 8
    assert sum("round 1 of" in each.prompt for each in server.requests) == 4


def test_a_locale_that_cannot_spell_a_class_still_gets_the_result(cohort):
    edit(cohort / "labels.csv", "nevus", "nævus")
    done = signsmith("check", cohort / "labels.csv", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, "n\\xe6vus 36" in done.stdout) == (0, True)


def test_doctor_runs_a_program_and_names_the_fix_for_each_lack():
    result = signsmith_json("doctor")
    findings = {each["name"]: each for each in result["findings"]}
    assert result["ready"] and findings["kernel sandbox"]["ok"] and not findings["docker sandbox"]["ok"]
    assert all(each["fix"] for each in findings.values() if not each["ok"])
