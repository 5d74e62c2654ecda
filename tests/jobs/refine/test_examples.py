"""The schedulers' examples, with their paths moved into a scratch folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.clinics import RED
from support.programs import program

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def example(clinic):
    (clinic.folder / "own.py").write_text(program(RED))
    clinic.file.write_text(f'program = "own.py"\n{clinic.file.read_text()}')
    places = {"/opt/signsmith/bin": Path(sys.executable).parent, "/etc/signsmith": clinic.folder}

    def read(name):
        text = (EXAMPLES / name).read_text()
        for old, new in (places | {"/var/lib/signsmith": clinic.folder}).items():
            text = text.replace(old, str(new))
        return text

    return read


def shell(command, home):
    environment = {"PATH": os.defpath, "SIGNSMITH_HOME": home, "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    return subprocess.run(["sh", "-ec", command], env=environment, cwd="/", capture_output=True, text=True)


@pytest.mark.slow
def test_their_commands_run_and_tell_the_outcomes_apart(clinic, example):
    service, cron = example("signsmith-refine.service"), example("refine.cron")
    job = yaml.safe_load(example("refine-workflow.yml"))["jobs"]["refine"]
    home = job["env"]["SIGNSMITH_HOME"]
    assert f"SIGNSMITH_HOME={home}\n" in service
    assert f"SIGNSMITH_HOME={home}\n" in cron
    nightly = cron.splitlines()[-1].split(maxsplit=6)[6].replace(r"\%", "%")

    promoted = shell(re.search("ExecStart=(.*)", service)[1], home)
    assert f"SuccessExitStatus={promoted.returncode}\n" in service
    assert shell(nightly, home).stdout == ""
    assert shell(job["steps"][0]["run"], home).returncode == 0

    (clinic.folder / clinic.rows[0][0]).write_text("not an image")
    assert "secret-1" in shell(nightly, home).stdout
    failed = shell(job["steps"][0]["run"], home)
    assert (failed.returncode, failed.stdout + failed.stderr) == (1, "signsmith refine exited with 2\n")


@pytest.mark.parametrize(
    ("checker", "names"),
    [
        (["systemd-analyze", "verify"], ["signsmith-refine.service", "signsmith-refine.timer"]),
        (["actionlint"], ["refine-workflow.yml"]),
    ],
)
def test_their_own_checkers_accept_them(example, tmp_path, checker, names):
    if not shutil.which(checker[0]):
        pytest.skip(f"{checker[0]} is not installed")
    for name in names:
        (tmp_path / name).write_text(example(name))
    checked = subprocess.run([*checker, *(tmp_path / name for name in names)], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
