"""No command destroys a file that it did not write, or puts patients' data where a run is shared."""

import os
import resource
import shutil
import stat

import pytest
from support.commands import signsmith as command
from support.commands import signsmith_json

import signsmith
from signsmith.assistant.agreement import export_results
from signsmith.assistant.conversation import Conversation
from signsmith.assistant.expert_study import prepare_study
from signsmith.assistant.finding import Finding
from signsmith.auditing.export import export_destinations, export_evidence
from signsmith.cli import app
from signsmith.destinations import Destination
from signsmith.errors import InputError
from signsmith.evals import benchmark
from signsmith.jobs.demo import write_demo
from signsmith.jobs.init import init

THEIRS = "image,prediction\na.jpg,melanoma"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_this_process(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run.ledger.parent, tmp_path / "run")


@pytest.fixture
def image(small_study):
    return small_study.cohort.path.parent / "images/mole-001.jpg"


def test_predict_refuses_before_it_reads_the_model(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").write_text(THEIRS)
    (tmp_path / "soft.csv").symlink_to("labels.csv")
    (tmp_path / "hard.csv").hardlink_to("labels.csv")
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    (tmp_path / "into-run.csv").symlink_to("run/new.csv")
    (tmp_path / "alias").symlink_to("run")
    os.mkfifo("pipe")
    before = contents(tmp_path)
    causes = {
        "already exists": ["labels.csv", "soft.csv", "hard.csv", "no/../labels.csv", "run/private/predictions.csv"],
        "is shared": ["run/ledger.jsonl", "run/new.csv", "alias/a/b.csv", "into-run.csv", "run/private/../new.csv"],
        "cannot be written": ["loop.csv", "labels.csv/new.csv"],
        "not an ordinary file": ["pipe"],
        "is a folder": ["."],
    }
    for cause, places in causes.items():
        for place in places:
            with pytest.raises(InputError, match=cause):
                in_this_process("predict", "no-model", "no-images", "--out", place)
    assert contents(tmp_path) == before


def test_predict_replaces_its_own_output_whole_or_not_at_all(run, image, tmp_path):
    (out := run / "private/mine.csv").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(out)
    in_this_process("predict", run, image, "--out", link)
    first = out.read_text()
    assert len(first.splitlines()) == 2

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(first) + 100,) * 2)

    before = contents(tmp_path)
    assert command("predict", run, image.parent, "--out", link, preexec_fn=small_disk).returncode == 1
    assert contents(tmp_path) == before
    out.write_text(first.replace(',"problem"', "", 1))  # as 0.2.0 wrote it
    in_this_process("predict", run, image, image.with_stem("mole-002"), "--out", link)
    assert len(out.read_text().splitlines()) == 3 and link.is_symlink() and stat.S_IMODE(out.stat().st_mode) == 0o600
    out.write_text(first.replace('"problem"', '"problem","biopsy"', 1))
    assert "already exists" in signsmith_json("predict", run, image, "--out", out, exit_code=2)["error"]


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError, match="already exists"), Destination(tmp_path / "out").writing() as file:
        file.write(b"ours")
        (tmp_path / "out").write_text(THEIRS)
    assert contents(tmp_path) == {tmp_path / "out": THEIRS.encode()}


def never(*_, **__):
    raise AssertionError("The slow work began.")


WRITERS = {
    "study.toml": lambda folder, run, study: init(study.cohort, folder / "study.toml", None, None, never),
    "labels.csv": lambda folder, *_: write_demo(folder, 1),
    "private/demo/labels.csv": lambda folder, *_: in_this_process("demo", "--out", folder),
    "model.zip": lambda folder, run, _: signsmith.load_model(run).save(folder / "model.zip"),
    "talk.json": lambda folder, *_: Conversation().write(folder / "talk.json"),
    "sheet.csv": lambda folder, *_: prepare_study({"any": never}, [Finding(diagnosis="nevus", confidence=1)], folder),
    **dict.fromkeys(("ratings.csv", "agreement.csv"), lambda folder, *_: export_results([], folder)),
    **dict.fromkeys(
        ("evidence.csv", "evidence.bib", "evidence.ris"),
        lambda folder, *_: in_this_process("audit", "no-run", "--offline", "--export", folder),
    ),
    "private/notes.txt": lambda folder, run, study: signsmith.run(study, folder, never),
    "ledger.jsonl": lambda folder, run, study: signsmith.run(study, folder, never),
    "private/study.json": lambda folder, run, study: signsmith.refine(study, folder, never),
    "report.html": lambda folder, run, study: signsmith.stack(study, folder, never),
    "model.signsmith": lambda folder, run, study: signsmith.evolve(study, folder, never),
    "report.md": lambda folder, run, study: benchmark(study, folder, progress=never),
    "passages.sqlite": lambda folder, run, study: in_this_process("index", study.evidence.literature, "--out", folder),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_writer_leaves_anothers_file_alone(name, finished_run, small_study, tmp_path):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(THEIRS)
    with pytest.raises(InputError, match=r"already exists|holds other files|cannot be used"):
        WRITERS[name](tmp_path, finished_run.ledger.parent, small_study)
    assert {each: content for each, content in contents(tmp_path).items() if content} == {path: THEIRS.encode()}


def test_every_writer_replaces_its_own_file(run, tmp_path):
    (folder := tmp_path / "out").mkdir()
    for _ in range(2):
        exported = export_evidence(run, export_destinations(folder))
        export_results([], folder)
        Conversation().write(folder / "talk.json")
        signsmith.load_model(run).save(folder / "model.signsmith")
        write_demo(folder, 1)
    assert all(contents(folder).values())
    for path, added in zip(exported[1:], ("@book{mine,\n}\n", "TY  - BOOK\nTI  - Mine\nER  - \n"), strict=True):
        path.write_text((before := path.read_text()) + added)
        with pytest.raises(InputError, match=path.name):
            export_destinations(folder)
        path.write_text(before)


def test_nothing_else_about_patients_goes_where_a_run_is_shared(run, small_study, image):
    with pytest.raises(InputError, match="is shared"):
        signsmith.run(small_study, run / "inner", never)
    with pytest.raises(InputError, match="is shared"):
        in_this_process("ask", "--index", "none", "--conversation", run / "talk.json")
    with pytest.raises(InputError, match="is shared"):
        in_this_process("expert-sheet", "--index", "none", "--image", image, "--model", run, "--out", run / "study")
