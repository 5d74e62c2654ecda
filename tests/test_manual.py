"""The manual's examples run, its commands and settings exist, and its links and paths lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
from support.dropping import dropped_in
from support.manual import assert_the_walkthroughs_run, blocks, tokens

import signsmith
from signsmith.cli import app
from signsmith.programs.catalogue import chapters

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def inline(page, kind):
    return [child for each in tokens(page) for child in each.children or () if child.type == kind]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.slow
def test_the_walkthroughs_run_as_written(tmp_path, fresh_home):
    assert_the_walkthroughs_run(ROOT / "docs/walkthroughs.md", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_settings_exist(page, tmp_path):
    commands = typer.main.get_command(app).commands
    for _, code in blocks(page, "sh"):
        for line in re.findall(r"\bsignsmith ([a-z][^\n|&]*)", code.replace("\\\n", " ")):
            name, *words = shlex.split(line, comments=True)
            known = {option for each in commands[name].params for option in (*each.opts, *each.secondary_opts)}
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line
    for _, code in blocks(page, "toml"):
        given = tomllib.loads(code)
        head = "" if "cohort" in given else 'task = "moles"\ncohort.path = "."\n'
        (tmp_path / "study.toml").write_text(f"{head}{code}", encoding="utf-8")
        assert signsmith.load_study(tmp_path / "study.toml").model_fields_set >= given.keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in inline(page, "link_open"):
        path, _, anchor = link.attrs["href"].partition("#")
        if not path.startswith("http"):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link.attrs["href"]


@pytest.mark.parametrize("name", ["architecture.md", "papers.md"])
def test_the_modules_that_are_named_exist(name):
    """A path is under the package, or under a folder that its table's row names."""
    source, checked = ROOT / "src/signsmith", 0
    for line in (ROOT / "docs" / name).read_text(encoding="utf-8").splitlines():
        paths = set(re.findall(r"`([\w/]+(?:/|\.pyi?|\.txt))`", line)) - {"private/"}
        for path in paths:
            assert any((source / folder / path).exists() for folder in ("", *paths)), path
        checked += len(paths)
    assert checked > 30


def test_the_manuals_chapter_is_all_that_a_new_sign_takes(tmp_path, small_study):
    with dropped_in("signsmith.programs.catalogue", "programs.md", "fundus", tmp_path):
        chapters.cache_clear()
        try:
            study = small_study.changed({"task": "exudates in fundus photographs", "evidence.ungrounded": True})
            result = signsmith.run(study, tmp_path / "run")
        finally:
            chapters.cache_clear()
    assert "exudate_share" in [sign.name for sign in result.signs]


def test_the_manuals_program_runs(tmp_path, small_study):
    (tmp_path / "program.py").write_text(blocks(ROOT / "docs/programs.md", "python")[0][1], encoding="utf-8")
    result = signsmith.run(small_study.changed({"program": tmp_path / "program.py"}), tmp_path / "run")
    assert [sign.name for sign in result.signs] == ["shape_asymmetry"]
