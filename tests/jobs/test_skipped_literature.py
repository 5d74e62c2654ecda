"""The user is told each skipped literature file and why. An auditor is told only causes and counts."""

import os
import shutil

import pytest

from signsmith import run
from signsmith.errors import EvidenceLacking


@pytest.fixture
def study(small_study, tmp_path):
    folder = shutil.copytree(small_study.evidence.literature, tmp_path / "literature")
    (folder / "Okonkwo letter.docx").write_bytes(b"PK")
    (folder / os.fsdecode(b"Okonkwo-caf\xe9.txt")).touch()
    return small_study.changed({"evidence.literature": str(folder)})


def test_names_reach_the_user_and_no_shared_file(study, tmp_path):
    lines = []
    result = run(study, tmp_path / "run", lines.append)
    skipped = {path.rpartition("/")[2]: why.partition(".")[0] for path, why in result.skipped_literature.items()}
    assert skipped == {
        "Okonkwo letter.docx": "Its format is not supported",
        "Okonkwo-caf\\xe9.txt": "It is empty or not text",
    }
    assert all(f"Skipped {path}. {why}" in lines for path, why in result.skipped_literature.items())
    assert run(study, tmp_path / "run").skipped_literature == result.skipped_literature

    shutil.rmtree(tmp_path / "run/private")
    assert not [path for path in (tmp_path / "run").rglob("*") if path.is_file() and b"Okonkwo" in path.read_bytes()]
    for shared in (result.report, result.ledger):
        assert "1 literature file(s) skipped. Its format is not supported" in shared.read_text(encoding="utf-8")


def test_they_are_told_when_the_run_fails_for_want_of_them(study, tmp_path):
    (study.evidence.literature / "drawn-moles.md").unlink()
    lines = []
    with pytest.raises(EvidenceLacking):
        run(study, tmp_path / "run", lines.append)
    assert any("Okonkwo letter.docx. Its format is not supported" in line for line in lines)
