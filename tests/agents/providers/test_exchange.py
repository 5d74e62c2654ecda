import os

import pytest

from signsmith.agents.providers import exchange
from signsmith.agents.providers.base import MAX_REPLY_BYTES
from signsmith.errors import InputError, RunFailure, WaitingForReply

REPLY = "```python\n# coding: latin-1\nsize = {'µm': 3}  # Breslow’s “depth” – café\n```\n"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "messages"


@pytest.fixture
def ask(bench, folder):
    """Each call opens the ledger and the provider anew, as a resumed run does."""
    return lambda prompt="Write signs.", wait=False: bench.ask(bench.open(name=f"exchange:{folder}", wait=wait), prompt)


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (1, 1))


def test_a_request_is_written_and_recorded_once_across_resumes(bench, folder, ask):
    request, files = folder / "round-1.request.md", set()
    for _ in range(2):
        with pytest.raises(WaitingForReply, match=r"round-1\.request\.md.*round-1\.reply\.md"):
            ask()
        files.add((request.stat().st_ino, request.stat().st_mtime_ns))
    assert request.read_text() == "Be brief.\n\nWrite signs." and len(files) == 1
    save(folder / "round-1.reply.md", b"done")
    completion = ask()
    assert (completion.text, completion.stop, completion.tokens_estimated) == ("done", "complete", True)
    assert [(call["destination"], call["feedback_bits"]) for call in bench.recorded()] == [("exchange", 40)]


@pytest.mark.parametrize("suffix", ["md", "txt", "md.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_reply_placed_in_advance_is_read_as_people_save_it(bench, folder, ask, encoding, suffix):
    save(folder / f"round-1.reply.{suffix}", REPLY.replace("\n", "\r\n").encode(encoding))
    assert ask().text == REPLY
    assert len(bench.recorded()) == len(list(folder.iterdir())) == 1


def test_a_folder_from_another_run_never_pairs_a_stale_reply(bench, folder, ask):
    save(folder / "round-1.request.md", b"Be brief.\n\nAnother task.")
    save(folder / "round-1.reply.md", b"stale")
    with pytest.raises(InputError, match="different request"):
        ask()
    assert not bench.recorded()


def test_a_changed_request_is_caught_after_its_file_was_carried_away(folder, ask):
    save(folder / "round-1.reply.md", b"stale")
    ask()
    with pytest.raises(InputError, match="different request"):
        ask("Another task.")


def test_a_request_that_an_editor_saved_again_is_the_same_and_a_new_run_records_it(bench, folder, ask):
    save(folder / "round-1.request.md", "Be brief.\r\n\r\nWrite signs.\r\n".encode("utf-8-sig"))
    save(folder / "round-1.reply.md", b"done")
    assert ask().text == "done" and len(bench.recorded()) == 1


def test_a_reply_is_read_only_once_it_has_stopped_growing(folder, ask, monkeypatch):
    pieces, clock = [b"", b"", b"one ", b"", b"two ", b"", b"", b"three"], [0.0]

    def pass_time(stop, seconds):
        clock[0] += seconds
        if seconds and pieces:
            with (folder / "round-1.reply.md").open("ab") as file:
                file.write(pieces.pop(0))

    monkeypatch.setattr(exchange, "pause", pass_time)
    monkeypatch.setattr(exchange.time, "monotonic", lambda: clock[0])
    assert ask(wait=True).text == "one two three"


def test_stopping_ends_the_wait(bench, ask, monkeypatch):
    monkeypatch.setattr(exchange, "write_atomically", lambda path, text: bench.stop.set())
    with pytest.raises(RunFailure, match="resumes"):
        ask(wait=True)


def test_a_blank_reply_is_not_complete(folder, ask):
    save(folder / "round-1.reply.md", b" \r\n")
    assert ask().stop == "malformed"


@pytest.mark.parametrize(
    ("name", "cause"), [("reply", f"limit of {MAX_REPLY_BYTES:,} bytes"), ("request", "different request")]
)
def test_a_huge_file_is_refused_unread(folder, ask, name, cause):
    save(path := folder / f"round-1.{name}.md", b"x")
    with path.open("ab") as file:
        file.truncate(1 << 40)
    with pytest.raises(InputError, match=cause):
        ask()


@pytest.mark.parametrize("content", ["done".encode("utf-16-le"), b"PK\3\4\0\0\xff\x81"])
def test_a_reply_in_an_unknown_encoding_is_sent_back_to_be_saved_again(folder, ask, content):
    save(folder / "round-1.reply.md", content)
    with pytest.raises(InputError, match=r"round-1\.reply\.md is not text.*UTF-8"):
        ask()


def test_two_replies_are_ambiguous(folder, ask):
    save(folder / "round-1.reply.md", b"one")
    save(folder / "round-1.reply.txt", b"two")
    with pytest.raises(InputError, match="both answer"):
        ask()


def test_a_file_cannot_be_the_folder(folder, ask):
    folder.touch()
    with pytest.raises(InputError, match="cannot be the exchange folder"):
        ask()
