import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.evolving import needs_torch, tiny_study

from signsmith import audit, evolve
from signsmith.agents.genomes.proposals import admit, read_reply
from signsmith.boundary.feedback import TIMING_BITS
from signsmith.boundary.genome_feedback import genome_capacity_bits
from signsmith.errors import WaitingForReply
from signsmith.programs.genome_space import Space
from signsmith.reports.evolution import EvolutionLog

TRUE = "A vision transformer with few layers overfits less when images are scarce."
BESIDE_THE_POINT = "The images in this note were drawn by a computer program."
anything = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["layers", "reasons", "gene", "heads"]), inner)
    ),
    max_leaves=8,
)


def genome(source, quote, layers=1, heads=2):
    reason = {"gene": "layers", "why": "<script>Few images.</script>", "source": source, "quote": quote}
    layer = {"heads": heads, "mlp": 32, "dropout": 0.125}
    return {"layers": [layer] * layers, "pooling": "mean", "learning_rate": 1e-3, "reasons": [reason]}


@needs_torch
@pytest.mark.slow
def test_the_agent_proposes_cited_genomes_hears_aggregates_and_seeds_the_search(concept_table, tmp_path, fresh_home):
    (papers := tmp_path / "papers").mkdir()
    (papers / "note.md").write_text(f"# A model-written note on transformers\n\n{TRUE} {BESIDE_THE_POINT}\n")
    exchange, out = tmp_path / "exchange", tmp_path / "run"
    settings = {"author.name": f"exchange:{exchange}", "author.wait": False, "evidence.literature": papers}
    study = tiny_study(concept_table, settings | {"network.offline": True, "budget.rounds": 2, "evolve.generations": 1})

    def request(step):
        (path,) = exchange.glob(f"{step}-genomes.request*")
        return path.read_text()

    def reply(step, content):
        (exchange / f"{step}-genomes.reply.md").write_text(f"Here it is.\n```json\n{json.dumps(content)}\n```\n")

    with pytest.raises(WaitingForReply):
        evolve(study, out)
    source = re.search(r'"source": "(file:\w+)"', request("final-round-1"))[1]
    genomes = [genome(source, TRUE), genome(source, TRUE.replace("less", "more"), 2)]
    genomes += [genome(source, BESIDE_THE_POINT, 3), genome(source, TRUE, heads=8)]
    reply("final-round-1", {"genomes": genomes})
    reply("fold-1-round-1", {"genomes": [genome(source, TRUE, 2)], "next": "finish"})
    with pytest.raises(WaitingForReply):
        evolve(study, out)
    results = [json.loads(line) for line in request("final-round-2").splitlines() if line.startswith('{"round"')]
    assert [bool(each.get("refused")) for each in results] == [False, True, True, True]
    assert (
        "not in the source" in results[1]["reasons_refused"][0] and "does not speak" in results[2]["reasons_refused"][0]
    )
    told = results[0]["by_target"]
    assert told["rare"].startswith("withheld") and told["red"]["found"] % 5 == 0
    assert results[0]["macro_f1"] == pytest.approx((told["red"]["f1"] + told["blue"]["f1"]) / 2, abs=1)
    assert len(results[0]["validation_f1_curve"]) == 3 and len(results[0]["training_loss_curve"]) == 2

    reply("final-round-2", {"genomes": [], "next": "evolve"})
    result, log = evolve(study, out), EvolutionLog(out)
    assert [trial.origin for trial in log.trials("fold-1")] == ["author"]
    assert [trial.origin for trial in log.trials("final")][:4] == ["author", "random", "random", "random"]
    assert result.usage.feedback_bits == 3 * TIMING_BITS + genome_capacity_bits(3, True)
    assert result.usage.feedback_bits_in_all_runs == result.usage.feedback_bits
    assert "SECRET" not in result.ledger.read_text() and "<script>" not in result.report.read_text()
    assert (audit(out).status, audit(out).quotes) == ("passed", 2)
    shutil.rmtree(out / "evidence")
    assert "evidence-failed" in {fault.name for fault in audit(out).faults}


@given(anything)
def test_whatever_an_author_writes_is_refused_without_a_crash(written):
    assert admit(written, 1, Space(), None).refusal


@pytest.mark.parametrize(
    "text", ["", "no", "```json\n{\n```", "[1]", '{"next": "rm -rf"}', pytest.param("[" * 100_000, id="deep")]
)
def test_an_unreadable_reply_is_none(text):
    assert read_reply(text) is None


def test_the_capacity_is_at_least_what_the_counts_alone_can_hold():
    assert 5 * 3 * 14 < genome_capacity_bits(5, True) < 400 < 7 * 7 * 14 < genome_capacity_bits(7, False)


@needs_torch
def test_a_reply_that_never_comes_is_awaited_only_until_the_deadline(concept_table, tmp_path):
    waiting = {"author.name": f"exchange:{tmp_path / 'mail'}", "evidence.ungrounded": True, "budget.minutes": 0.02}
    result = evolve(tiny_study(concept_table, waiting), tmp_path / "run")
    assert "The budget of time is spent. The agent ended early." in result.notes
