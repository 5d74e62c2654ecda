"""A language model's own replies, unedited, to the first fold's requests on the demo cohort."""

import os
from pathlib import Path

import signsmith

REPLIES = sorted((Path(__file__).parent / "demo_exchange").iterdir())


def test_a_model_written_exchange_gives_a_grounded_classifier(small_study, tmp_path, fresh_home):
    (folder := tmp_path / "messages").mkdir()
    for search in ("fold-1", "fold-2", "fold-3", "final"):
        for reply in REPLIES:
            (copy := folder / f"{search}-{reply.name}").write_bytes(reply.read_bytes())
            os.utime(copy, (0, 0))  # long since saved, so the run does not wait for it to settle
    settings = {"author.name": f"exchange:{folder}", "author.wait": False, "budget.rounds": 2, "budget.programs": 1}
    result = signsmith.run(small_study.changed(settings), tmp_path / "run")
    assert [(each.asked, each.ran) for each in result.rounds] == [(4, 4), (4, 4)]
    assert all(each.citations_verified >= 0.8 * each.citations > 0 for each in result.rounds)
    assert result.balanced_accuracy > 0.75 and all(sign.quote for sign in result.signs)
    assert (result.usage.calls, signsmith.audit(tmp_path / "run").status) == (16, "passed")
