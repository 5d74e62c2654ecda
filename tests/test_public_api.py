"""Every public name is listed, typed and documented, and its example runs."""

import csv
import doctest
import inspect
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import signsmith
from signsmith.evals import benchmark

RECORDS = {"NetworkSettings", "Prediction", "RunResult", "SandboxSettings"}
PUBLIC = {name: getattr(signsmith, name) for name in signsmith.__all__} | {"benchmark": benchmark}
CALLED = sorted(name for name in PUBLIC.keys() - RECORDS if not re.search("Error|Failure", name))


def test_dir_lists_the_api_and_no_module_hides_one_of_its_names():
    assert {"run", "Predictor", "audit", "SignClassifier"} <= set(signsmith.__all__) <= set(dir(signsmith))
    assert not set(signsmith.__all__) & {module.name for module in pkgutil.iter_modules(signsmith.__path__)}
    assert all(each.__doc__ for each in PUBLIC.values())


def test_a_type_checker_sees_the_types(tmp_path):
    (script := tmp_path / "script.py").write_text(
        'import signsmith\nreveal_type(signsmith.predict("m", "i", sandbox="kernel"))\nsignsmith.run(1, "out")\n'
    )
    options = ["--follow-imports=silent", "--ignore-missing-imports", "--no-error-summary"]
    said = subprocess.run(
        [sys.executable, "-m", "mypy", *options, script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "list[signsmith.models.predictor.Prediction]" in said.stdout and 'expected "Study"' in said.stdout
    assert Path(signsmith.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize("name", sorted(set(CALLED) - {"Study"}))
def test_each_argument_and_result_is_described(name):
    text = inspect.getdoc(PUBLIC[name])
    lines = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0].splitlines()
    described = [word for line in lines if line[0] != " " for word in line.partition(" : ")[0].split(", ")]
    assert described == list(inspect.signature(PUBLIC[name]).parameters)
    assert inspect.isclass(PUBLIC[name]) or "Returns\n-------\n" in text


@pytest.mark.slow
def test_the_examples_run(small_study, tmp_path, monkeypatch, fresh_home):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_study.cohort.path.parent, "moles")
    signsmith.run(signsmith.load_study("moles/study.toml", {"budget.rounds": 1}), "runs/moles")
    with Path("moles/labels.csv").open() as table:
        images, labels = zip(*((f"moles/{row['image']}", row["label"]) for row in csv.DictReader(table)), strict=True)
    names, runner = {"signsmith": signsmith, "images": images, "labels": labels}, doctest.DocTestRunner()
    for name in CALLED:
        examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(names), name, None, None)
        assert examples.examples and not runner.run(examples).failed, name


def test_a_sandbox_that_is_misnamed_is_refused(finished_run):
    with pytest.raises(signsmith.InputError, match="docker or kernel"):
        signsmith.Predictor(finished_run.model, sandbox="kernal")
