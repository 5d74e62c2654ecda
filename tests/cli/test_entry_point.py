"""What all commands share: `--version`, and the one line and private traceback of a fault in signsmith."""

import json
import os
import stat
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support.commands import SIGNSMITH, signsmith, signsmith_json

WITH_A_FAULTY_COMMAND = """
import os, sys, typer
from signsmith.cli import app, main
from signsmith.cli.options import Json

@app.command()
def faulty(as_json: Json = False):
    name, local = os.environ["NAME"], os.environ["LOCAL"]
    {}

main()
"""


def faulty(statement, *options):
    script = WITH_A_FAULTY_COMMAND.format(statement)
    secrets = {"NAME": "jane-doe\udcff.jpg\nsecond line", "LOCAL": "a-local-value"}
    command = [sys.executable, "-c", script, "faulty", *options]
    return subprocess.run(command, env=os.environ | secrets, input="", capture_output=True, text=True)


def report_of(done):
    return Path(done.stderr.strip().partition("The traceback is in ")[2])


@pytest.mark.parametrize("kind", ["ValueError", "EOFError", "BaseException"])
def test_a_fault_is_one_line_and_its_text_is_only_in_a_private_file(kind, fresh_home):
    done = faulty(f"raise {kind}(name)", "--json")
    report = report_of(done)
    line = f"This is a fault in signsmith ({kind}). The traceback is in {report}"
    assert (done.returncode, done.stderr.lstrip()) == (1, f"{line}\n")
    assert json.loads(done.stdout) == {"status": "failed", "error": line, "exit_code": 1}
    assert (report.parent, stat.S_IMODE(report.stat().st_mode)) == (fresh_home / "crashes", 0o600)
    text = report.read_text(encoding="utf-8")
    assert "patient's file name" in text.splitlines()[0] and f"signsmith {metadata.version('signsmith')}" in text
    assert "in faulty" in text and f"{kind}: jane-doe" in text and "a-local-value" not in text


def test_the_temporary_folder_stands_in_for_the_home_and_keeps_the_newest_ten(tmp_path, fresh_home, monkeypatch):
    fresh_home.write_text("a file, so nothing can be written under it")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    earlier = [tmp_path / f"signsmith-crash-{age}.txt" for age in range(12)]
    for age, path in enumerate(earlier):
        path.touch()
        os.utime(path, (1000 - age, 1000 - age))
    done = faulty("raise KeyError(name)")
    assert (done.returncode, done.stdout, stat.S_IMODE(report_of(done).stat().st_mode)) == (1, "", 0o600)
    assert set(tmp_path.iterdir()) == {fresh_home, report_of(done), *earlier[:9]}


def test_a_fault_is_one_line_even_if_no_file_can_be_written(fresh_home):
    fresh_home.touch()
    done = faulty("import tempfile; tempfile.tempdir = os.environ['SIGNSMITH_HOME']; raise KeyError(name)")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "(KeyError). The traceback could not be written" in line


@pytest.mark.parametrize(
    ("statement", "options", "exit_code"),
    [
        ("raise KeyboardInterrupt", (), 130),
        ("typer.confirm('Go on?', err=True)", (), 130),
        ("pass", ("--no-such-option",), 2),
        ("sys.exit(7)", (), 7),
    ],
)
def test_an_interruption_or_a_mistake_is_no_fault(statement, options, exit_code, fresh_home):
    done = faulty(statement, *options)
    assert done.returncode == exit_code and "fault" not in done.stderr and "Traceback" not in done.stderr
    assert not (fresh_home / "crashes").exists()


@pytest.mark.parametrize(("arguments", "exit_code", "lines"), [(["--version"], 1, 0), (["audit", "--json"], 2, 1)])
def test_a_closed_pipe_is_no_fault(arguments, exit_code, lines, fresh_home, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*SIGNSMITH, *arguments], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, len(done.stderr.splitlines())) == (exit_code, lines), done.stderr
    assert not (fresh_home / "crashes").exists()


def test_the_version_is_shown_without_loading_a_heavy_library():
    version = metadata.version("signsmith")
    done = signsmith("--version", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, done.stdout) == (0, f"signsmith {version}\n")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "cv2", "torch", "openai", "anthropic", "langgraph"}
    assert signsmith_json("--version") == {"version": version}


def test_an_option_before_its_command_is_refused():
    done = signsmith("--json", "doctor")
    assert done.returncode == 2 and "Give a command first" in json.loads(done.stdout)["error"]
