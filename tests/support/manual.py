"""The code in the manual's pages, and its walkthroughs as a reader follows them."""

import os
import subprocess
import sys

from markdown_it import MarkdownIt

import signsmith


def tokens(page):
    return MarkdownIt("gfm-like", {"linkify": False}).parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    return [(each.info, each.content) for each in tokens(page) if each.type == "fence" and each.info in languages]


def steps(page):
    return blocks(page, "sh", "python")


def assert_the_walkthroughs_run(page, folder):
    (folder / "bin").mkdir()
    (command := folder / "bin/signsmith").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m signsmith "$@"\n')
    command.chmod(0o755)
    environment, printed = os.environ | {"PATH": f"{command.parent}:{os.environ['PATH']}"}, ""
    for language, code in steps(page):
        line = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
        printed += done.stdout
    assert "program-swapped" in printed and list((folder / "citations").glob("*.bib"))
    assert len((folder / "predictions.csv").read_text().splitlines()) == 151
    assert "lesion_size" in [sign.name for sign in signsmith.load_model(folder / "runs/moles").signs]
    assert "lesion_size" not in [sign.name for sign in signsmith.load_model(folder / "refined").signs]
