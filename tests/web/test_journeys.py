"""The three journeys, in Chromium."""

import re
import shutil
import threading

import pytest
from support.assistant_library import SETTINGS, write_library
from support.model_servers import OpenAIServer
from support.programs import AREA, PLAIN, program, reply, sign
from support.web import serving, visit, writing, written_by

from signsmith import audit, run
from signsmith.assistant.indexing import build_index

SCRIPT = "<img src=x onerror=alert(1)><script>alert(1)</script>"
PHONE = {"width": 360, "height": 740}


def follow(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def tab_to(page, text):
    """Moves the focus with the Tab key alone, to what has this text or name."""
    described = "() => (e => e.matches('body') ? '' : e.name || e.innerText)(document.activeElement)"
    for _ in range(100):
        page.keyboard.press("Tab")
        if text in page.evaluate(described):
            assert page.evaluate("() => getComputedStyle(document.activeElement).outlineStyle") != "none"
            return
    pytest.fail(f"{text} cannot be reached by keyboard")


def enter(page, text):
    tab_to(page, text)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert fits(page)


def fits(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def ask(page, question, until="input[name=turn]"):
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")
    return settled(page, until)


def settled(page, until):
    page.locator(f"#conversation[aria-busy=false] .exchange:last-child {until}").wait_for(state="attached")
    return page.locator(".exchange").last


def examine(page, photograph):
    follow(page, "Examine")
    page.get_by_label("Photograph").set_input_files(photograph)
    follow(page, "Examine", "button")


def test_an_auditor_by_keyboard_alone(browser, small_study, tmp_path, fresh_home):
    literature = shutil.copytree(small_study.evidence.literature, tmp_path / "literature")
    with (literature / "drawn-moles.md").open("a") as note:
        note.write(f"\nNot markup: `{SCRIPT}`\n")
    result = run(small_study.changed({"evidence.literature": literature, "budget.programs": 1}), tmp_path / "moles")
    leading = result.signs[0]
    with serving(tmp_path) as client, visit(browser, client, viewport=PHONE) as page:
        enter(page, "moles")
        enter(page, "Signs")
        enter(page, leading.name.replace("_", " ").capitalize())
        assert f"def {leading.name}(" in page.get_by_label("Code").inner_text()
        enter(page, "See the quote")
        assert page.locator("mark").inner_text() == leading.quote
        assert "alert(1)" in page.locator("article").inner_text() and not page.locator("main :is(img, script)").count()
        enter(page, "Back to")
        tab_to(page, "decision")
        page.keyboard.press("ArrowDown")
        for field, text in (("reason", f"It reads the ruler. {SCRIPT}"), ("reviewer", "Ana")):
            tab_to(page, field)
            page.keyboard.type(text)
        enter(page, "Record in the ledger")
        assert SCRIPT in page.inner_text("main") and "Rejected" in page.inner_text("h2")
        enter(page, "What left")
        assert "Nothing was sent" in page.inner_text("main")
        enter(page, "Audit")
        assert "The audit passed" in page.inner_text("main")
        (review,) = audit(tmp_path / "moles").reviews
        assert (review["sign"], review["decision"], review["reviewer"]) == (leading.name, "reject", "Ana")
        next((tmp_path / "moles/evidence").iterdir()).write_text("{}")
        page.reload()
        assert "source-swapped" in page.get_by_role("status").inner_text()
        assert "does not match its hash" in client.get(f"/run/source?name=moles&sign={leading.name}").text


@pytest.mark.slow
def test_a_researcher_checks_launches_stops_resumes_and_compares(browser, small_study, finished_run, tmp_path):
    shutil.copytree(finished_run.ledger.parent, tmp_path / "moles")
    shutil.copytree(small_study.cohort.path.parent, tmp_path / "cohort")
    called, may_answer = threading.Event(), threading.Event()
    later = program(AREA, sign("darkness", "return scene.grey[scene.lesion].mean()", definition=SCRIPT))

    def author(prompt):
        called.set()
        may_answer.wait(300)
        return reply(PLAIN if "round 1 of" in prompt else later)

    with OpenAIServer(author) as server, serving(tmp_path) as client, visit(browser, client) as page:
        with (tmp_path / "cohort/study.toml").open("a") as study:
            study.write(f'[author]\nbase_url = "{server.url}"\n')
            study.write("dollars_per_million_input = 10\ndollars_per_million_output = 10\n")
        follow(page, "New run")
        typed = {"source": "cohort/study.toml", "author": "openai:any", "rounds": "2", "programs": "1"}
        for field, text in typed.items():
            page.fill(f"[name={field}]", text)
        page.get_by_label("Ungrounded").check()
        follow(page, "Check the cohort", "button")
        shown = page.get_by_label("Message 1").text_content()
        assert re.search(r"(?s)Images\s+72.*cost\s+\$\d+\.\d\d", page.inner_text("main"))
        form = typed | {"ungrounded": "on", "name": "paid", "agreed": page.input_value("[name=agreed]")}
        for change in ({"agreed": ""}, {"rounds": "3"}, {"name": "../paid"}, {"name": "cohort"}):
            assert client.post("/start", data=form | change).status_code == 400
        assert not client.state.launcher.launched and not server.requests
        page.get_by_label("Name of the run").fill("paid")
        follow(page, "Agree, and start", "button")
        page.get_by_label("Progress").get_by_text("72 images, 3 held-out folds").wait_for()
        assert "Ungrounded" in page.title()
        assert called.wait(300) and server.requests[0].prompt in shown
        follow(page, "Stop the run", "button")
        may_answer.set()
        follow(page, "Resume", "button")
        follow(page, "Agree, and start", "button")
        page.get_by_role("link", name="Read the full report").wait_for()
        page.get_by_role("status").get_by_text("Finished").wait_for()
        assert "run_resumed" in (tmp_path / "paid/ledger.jsonl").read_text() and "Ungrounded" in page.title()
        follow(page, "Programs")
        follow(page, "Round 2, program 1")
        assert "+def darkness(scene):" in page.locator(".added").all_inner_texts()
        assert "-def spread(scene):" in page.locator(".removed").all_inner_texts()
        assert re.search(r"New\s+Darkness\s+Dropped\s+Spread\s+Unchanged\s+Area", page.inner_text("table"))
        assert SCRIPT in page.get_by_label("Changes", exact=True).inner_text()
        follow(page, "What left")
        assert all(each.prompt in page.text_content("main") for each in server.requests)
        follow(page, "Runs")
        for name in ("moles", "paid"):
            page.get_by_label(f"Compare {name}").check()
        follow(page, "Compare the ticked", "button")
        text = page.inner_text("main")
        assert "were tested on the same" in text and "Ungrounded" in text
        assert f"{finished_run.balanced_accuracy:.1%}" in text and "no language model" in text


def test_a_clinician_gets_signs_and_cited_answers(browser, app, melanoma, models, tmp_path):
    library = write_library(tmp_path / "library")
    with (library / "secret-melanoma.md").open("a") as leaflet:
        leaflet.write(f"Surgery for melanoma is sometimes written `{SCRIPT}` in notes.\n")
    build_index(library, tmp_path / "index", SETTINGS)
    claim, false = "Melanoma is treated with surgery.", "Melanoma is treated with antibiotics."
    expected = app.post("/predict", content=melanoma.read_bytes()).json()
    with (
        OpenAIServer(writing(claim, false, f"{SCRIPT} {claim}", about="surgery")) as server,
        serving(
            tmp_path, model=app.state.runs / "moles", index=tmp_path / "index", assistant=written_by(server)
        ) as client,
        visit(browser, client, viewport=PHONE) as page,
    ):
        examine(page, melanoma)
        assert page.inner_text("h1") == "Suggests melanoma" and "cannot rule out a cancer" in page.inner_text("main")
        outline = page.locator("figure path").bounding_box()
        assert 20 < outline["width"] < page.locator("figure svg").bounding_box()["width"]
        assert page.locator(".measured").count() == len(expected["signs"])
        first = page.locator(".measured").first.inner_text()
        assert first.startswith(expected["reasons"][0]["sign"].replace("_", " ").capitalize()) and "nevus" in first

        page.get_by_label("Symptoms").fill(f"I cannot breathe {SCRIPT}")
        asking = ask(page, "How is it treated?", until=".consent").inner_text()
        assert "emergency" in asking and SCRIPT in asking and not server.requests
        tab_to(page, "consent")
        page.keyboard.press("Enter")
        answer = settled(page, "input[name=turn]")
        text = answer.inner_text()
        assert claim in text and false not in text and "Written by" in text
        assert len(server.requests) == 1 and "mole-0" not in server.requests[0].prompt
        answer.locator(".citation").first.press("Enter")
        passage = page.get_by_role("dialog")
        assert (
            "treated with surgery" in passage.locator("mark").first.inner_text() and "alert(1)" in passage.inner_text()
        )
        page.keyboard.press("Escape")
        assert not passage.count() and not page.locator("#conversation :is(img, script)").count()
        follow_up = ask(page, "What are its warning signs?", until=".consent").inner_text()
        assert "How is it treated?" in follow_up and claim in follow_up and fits(page)


@pytest.mark.slow
def test_a_photograph_reaches_a_cited_answer_through_a_stack_with_concepts(browser, stacked, melanoma, index):
    with serving(stacked, index=index, assistant=SETTINGS) as client, visit(browser, client) as page:
        examine(page, melanoma)
        assert "Concepts found: Network" in page.inner_text("main") and "melanoma" in page.inner_text("h1")
        assert '"network"' in page.input_value("[name=finding]")
        answer = ask(page, "How is it treated?")
        assert "surgery" in answer.inner_text() and "no language model" in answer.inner_text()
        answer.locator(".citation").first.click()
        assert "secret-melanoma.md" in page.get_by_role("dialog").inner_text()
