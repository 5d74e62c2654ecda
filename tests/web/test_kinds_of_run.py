"""Every kind of folder with a ledger is listed, and every page that it links to opens."""

import html
import re
import shutil
import time

import pytest
from support.evolving import tiny_study, write_concepts
from support.web import serving

import signsmith
from signsmith.evals import Plan, benchmark


def crawl(client):
    """The pages that links lead to, by path and run: one sign and one program stand for the others."""
    pages, waiting = {}, ["/"]
    while waiting:
        address = waiting.pop()
        if (key := address.partition("&")[0]) not in pages:
            reply = client.get(address)
            assert reply.status_code == 200, (address, reply.text)
            pages[key] = reply.text
            waiting += map(html.unescape, re.findall(r'href="(/[^"#]*)', reply.text))
    return pages


def test_unfinished_and_damaged_runs_open_and_other_ledgers_are_not_runs(finished_run, tmp_path):
    lines = finished_run.ledger.read_text().splitlines(keepends=True)
    for name, kept in (("early", lines[:1]), ("a/late", lines[:-2]), ("edited", lines[:3] + lines[4:]), ("empty", [])):
        shutil.copytree(finished_run.ledger.parent, tmp_path / name, ignore=shutil.ignore_patterns("private"))
        (tmp_path / name / "ledger.jsonl").write_text("".join(kept))
    with serving(tmp_path) as client:
        pages = crawl(client)
    assert "Unfinished" in pages["/run?name=early"] and "Unfinished" in pages["/run?name=a%2Flate"]
    assert "Damaged" in pages["/"] and "ledger-line-removed" in pages["/run/audit?name=edited"]
    assert "/run?name=empty" not in pages


@pytest.mark.slow
def test_refinements_and_benchmarks(small_study, tmp_path, fresh_home):
    study = small_study.changed({"budget.programs": 1})
    signsmith.refine(study, tmp_path / "nightly")
    benchmark(study, tmp_path / "arms", Plan(arms=("signs",), seeds=1, fractions=(1,), shifts=False, resamples=100))
    with serving(tmp_path) as client:
        pages = crawl(client)
    assert "it was the first" in pages["/run?name=nightly"] and "<mark" in pages["/run/source?name=nightly"]
    assert "Signs (no language model)" in pages["/run?name=arms"]
    for name in ("nightly", "arms"):
        assert "@tk.sign" in pages[f"/run/program?name={name}"] and "audit passed" in pages[f"/run/audit?name={name}"]


@pytest.mark.slow
def test_evolutions_and_stacks(stacked, tmp_path):
    evolved = signsmith.evolve(tiny_study(write_concepts(tmp_path / "concepts")), tmp_path / "evolved")
    shutil.copytree(stacked, tmp_path / "stack")
    with serving(tmp_path, model=evolved.model) as client:
        pages = crawl(client)
        assert "cannot be ranked" in client.get("/compare?name=evolved&name=stack").text
        upload = next((tmp_path / "concepts").glob("*.png")).read_bytes()
        assert "Concepts found" in client.post("/clinic", content=upload).text
        assert client.post("/predict", content=upload).json()["finding"] is None
    assert f"{evolved.macro_f1:.2f}" in pages["/run?name=evolved"] and "<circle" in pages["/run/lineage?name=evolved"]
    assert "<mark" in pages["/run/source?name=stack"]


def test_a_finished_runs_results_are_not_passed_off_as_a_new_ones(finished_run, small_study, tmp_path):
    shutil.copytree(finished_run.ledger.parent, tmp_path / "labels")
    with serving(tmp_path, data=small_study.cohort.path.parent) as client:
        order = {"source": ' "labels.csv" ', "offline": "on", "ungrounded": "on"}
        confirming, _, starting = client.post("/new", data=order).text.partition('action="/start"')
        shown = dict(re.findall(r'name="(\w+)" value="([^"]*)"', starting))
        assert 'name="public_names" value="harbour,north,valley"' in confirming and "public_names" not in shown
        assert "will see aliases" not in client.post("/new", data=order | {"public_names": "harbour,north,valley"}).text
        assert (shown["name"], shown["task"]) == ("labels-2", "melanoma versus nevus")
        assert client.post("/start", data=shown | order | {"name": "labels"}).status_code == 303
        while "data-live" in (page := client.get("/run?name=labels").text):
            time.sleep(0.5)
    assert "holds a run with a different" in page
