import csv
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from assistant.conftest import built, index, library, models  # noqa: F401
from support.commands import SIGNSMITH, signsmith, signsmith_json
from support.model_servers import OpenAIServer

from signsmith import predict
from signsmith.assistant.settings import assistant_settings
from signsmith.errors import InputError

# ruff: noqa: F811
ONE_THREAD, CLAIM = "--set=threads=1", "Scabies is treated with permethrin cream."


def test_index_and_ask_with_a_follow_up(models, library, tmp_path):
    made = signsmith_json("index", library, "--out", tmp_path / "index", ONE_THREAD)
    assert made["files"] == made["added"] == 6
    options = ("--index", tmp_path / "index", "--conversation", tmp_path / "talk.json", ONE_THREAD)
    first = signsmith_json("ask", "What causes scabies?", *options)
    assert first["answered"] and "mites" in first["answer"]
    assert first["sources"][0]["path"] == str(library / "secret-scabies.md")
    second = signsmith("ask", "How is it treated?", *options).stdout
    assert "permethrin" in second and "secret-scabies.md" in second and "no language model" in second
    assert (tmp_path / "talk.json").stat().st_mode & 0o077 == 0


def test_a_photograph_reaches_a_cited_answer(index, finished_run, small_study, tmp_path):
    drawn = sorted((small_study.cohort.path.parent / "images").iterdir())[12:18]
    image = max(predict(finished_run.model, drawn), key=lambda each: each.probabilities["melanoma"]).image
    talk = tmp_path / "talk.json"
    talk.write_text(json.dumps({"version": 1, "symptoms": "another's", "turns": [{"question": "What is scabies?"}]}))
    options = ("--index", index, "--image", image, "--conversation", talk, ONE_THREAD)
    assert "go together" in signsmith_json("ask", *options, exit_code=2)["error"]
    reply = signsmith_json("ask", *options, "--model", finished_run.model, "--symptoms", "it bleeds")
    assert reply["finding"]["diagnosis"] == "melanoma" and "Contact one today" in reply["answer"]
    assert reply["answered"] and reply["sources"][0]["path"].endswith("secret-melanoma.md")
    assert "scabies" not in talk.read_text() and "another" not in talk.read_text()


@pytest.mark.slow
def test_nothing_is_sent_until_the_user_has_agreed(index):
    def script(prompt):
        number = next(each["number"] for each in json.loads(prompt)["passages"] if "permethrin" in each["text"])
        return f"{CLAIM} [{number}]"

    with OpenAIServer(script) as server:
        command = ["ask", "How is scabies treated?", "--index", str(index), ONE_THREAD]
        command += ["--author", "openai:any", f"--set=author.base_url={server.url}"]

        def on_a_terminal(typed):
            keyboard, terminal = pty.openpty()
            with os.fdopen(keyboard, "rb"), os.fdopen(terminal, "rb"):
                os.write(keyboard, typed)
                return subprocess.run([*SIGNSMITH, *command], stdin=terminal, capture_output=True, text=True)

        (message,) = signsmith_json(*command, "--dry-run")["outgoing"]
        for refused in (signsmith(*command), on_a_terminal(b"\n")):
            assert refused.returncode == 2 and message["text"] in refused.stderr
        assert not server.requests
        for agreed in (on_a_terminal(b"y\n"), signsmith(*command, "--yes")):
            assert CLAIM in agreed.stdout and "Written by" in agreed.stdout
        assert [each.prompt in message["text"] for each in server.requests] == [True, True]


def test_the_expert_study_from_sheet_to_tables(index, tmp_path):
    made = signsmith_json(
        "expert-sheet", "--index", index, "--out", tmp_path / "s", "--condition", "scabies", ONE_THREAD
    )
    with Path(made["sheet"]).open(encoding="utf-8-sig", newline="") as sheet:
        header, *rows = csv.reader(sheet)
    assert made["answers"] == len(rows) == 5
    with (tmp_path / "ana.csv").open("w", encoding="utf-8", newline="") as filled:
        csv.writer(filled).writerows([header, *(row[:5] + ["agree"] * 3 + ["2"] * 3 for row in rows)])
    (result,) = signsmith_json("expert-results", tmp_path / "s", tmp_path / "ana.csv")["agreement"]
    assert (result["backend"], result["ratings"], result["agreement"]) == ("quotes", 30, 50)


def test_settings():
    named = {"author.base_url": "http://localhost:1/v1", "trusted": "http://localhost:1/v1/", "network.offline": "true"}
    settings = assistant_settings(["openai:a", "openai:b"], named)
    assert [each.server for each in settings.models] == [*settings.trusted] * 2 and settings.network.offline
    assert not assistant_settings(["catalogue"], {}).models
    for authors, wrong, cause in (
        ([], {"treads": "1"}, "treads: there is no such setting"),
        (["gemini"], {}, "is not an author"),
        ([], {"author.base_url": "http://localhost:1"}, "--author"),
    ):
        with pytest.raises(InputError, match=cause):
            assistant_settings(authors, wrong)
