import json
import random
import textwrap

import pytest
from markdown_it import MarkdownIt
from support.programs import program, sign

from signsmith.agents.genomes.proposals import read_reply
from signsmith.agents.replies.programs import breaks_off, read_programs
from signsmith.agents.replies.queries import read_queries
from signsmith.assistant.generation import declines, drafts
from signsmith.programs.parsing import parse_program

TAGS = [
    *((f"<{word}>", f"</{word}>") for word in ("think", "THINK", "thinking", "thought", "reasoning", "seed:think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel>thought", "<channel|>"),
]
BODIES = [
    "return scene.grey.mean() / 100",
    'tag = "</think>"\nreturn len(tag) + 10',
    "return len('<think> and ```python')",
    '"""A docstring.\n\n```python\nx = 1\n```\n</think>\n~~~~~~\n"""\nreturn 12',
    "# ~~~~~~ ``` isn't </think>\nreturn max(\n    1,\n    20,\n)",
    "if scene.lesion.any():\n    return 1\n\nreturn 25",
]
PROSE = [
    "",
    "Here's the next one:",
    "Done",
    "## Program (it's 5\" wide)",
    "**Why:** uses `def f(x)` and `<think>`.\n- one\n  more",
    "import the toolkit first, for speed.",
    "---",
]
FENCES = [
    "```python\n{}```",
    "```\n{}```",
    "~~~py\n{}~~~",
    "```Python title=signs.py\n{}```",
    "````markdown\n```python\n{}```\n````",
    "```markdown\nSee:\n```python\n{}```\n```",
    "<code>\n```python\n{}```\n</code>",
    "<code>\n{}</code>",
    "Here it is: ```python\n{}```",
    "```python {}```",
    "```python\n{}",
    "{}```",
    "{}",
]


def written(draw, name):
    signs = [sign(f"{name}_{number}", draw.choice(BODIES)) for number in range(draw.randint(1, 3))]
    return program(
        *signs, preamble=draw.choice(["", "SIZES = (\n    1,\n)\n", 'NOTE = """\nProse\n```\n</think>\n"""\n'])
    )


def dressed(draw, programs):
    parts = []
    for each in programs:
        fence = draw.choice(FENCES)
        block = fence.format(each.rstrip() if fence.endswith("{}```") and draw.random() < 0.3 else each)
        if fence.startswith(("```python\n", "~~~")) and fence[-1] != "}" and draw.random() < 0.4:
            block = "1. Signs\n" + textwrap.indent(block, draw.choice(["   ", "    ", "\t", "> "]), lambda _: True)
        prose = draw.choice(PROSE)
        is_glued = not prose and block.startswith("`") and parts and parts[-1].endswith("`")
        parts.append(block if is_glued else f"\n{prose}\n{block}")
    return "".join(parts) + f"\n{draw.choice(PROSE)}"


def thought(draw, may_be_unopened=True):
    opens, closes = draw.choice(TAGS)
    draft = dressed(draw, [written(draw, "draft")])
    broken = draw.choice(["", "\n```python\ndef f(:", "\nI can't, it's wrong."])
    return draw.choice([opens, ""][: 1 + may_be_unopened]) + draft + broken + draw.choice(["", "\n"]) + closes


def signs(programs):
    return [[(each.name, each.digest) for each in parse_program(source)] for source in programs]


@pytest.mark.parametrize("seed", range(8))
def test_every_program_of_the_answer_is_read_and_no_draft(seed):
    draw = random.Random(seed)
    for _ in range(50):
        programs = [written(draw, f"p{number}") for number in range(draw.randint(1, 3))]
        reply = draw.choice(["", thought(draw)]) + dressed(draw, programs)
        reply += draw.choice(["", "", "\n<think>" + dressed(draw, [written(draw, "draft")])])
        assert signs(read_programs(reply.replace("\n", draw.choice(["\n", "\r\n"])))) == signs(programs), reply


@pytest.mark.parametrize("seed", range(6))
def test_wherever_a_reply_is_cut_it_gives_whole_signs_and_loses_at_most_the_last(seed):
    draw = random.Random(seed)
    programs = [written(draw, f"p{number}") for number in range(2)]
    reply = thought(draw, may_be_unopened=False) + dressed(draw, programs)
    every = [each for found in signs(programs) for each in found]
    for end in range(len(reply)):
        kept = [each for found in signs(read_programs(reply[:end], is_cut=True)) for each in found]
        assert kept == every[: len(kept)] and len(kept) >= reply[:end].count("def p") - 1, reply[:end]


def test_well_fenced_replies_give_the_text_that_commonmark_does(shared):
    for path in shared.glob("programs/*/*.md"):
        text = path.read_text()
        assert read_programs(text) == [each.content for each in MarkdownIt().parse(text) if each.type == "fence"]


def test_a_broken_program_is_kept_whole_so_that_its_author_hears_why():
    broken = program(sign("a", "return 1"), "\nand then\n", sign("b", "return (2"), sign("c", "return 3"))
    assert read_programs(f"```python\n{broken}```") == [broken]


def test_a_pasted_reply_that_stops_in_a_statement_keeps_the_signs_before_it():
    whole = program(sign("a", "return 1"))
    pasted = "```python\n" + whole + sign("b", "return float(scene.gr")
    assert read_programs(pasted) == [whole] and breaks_off(pasted) and not breaks_off("```python\n" + whole)


def test_long_untagged_text_before_a_cut_is_taken_for_reasoning():
    reply = "Let me think. " * 400 + f"\n```python\n{program(sign('a', 'return 1'))}```\nBut"
    assert read_programs(reply) and not read_programs(reply, is_cut=True)


@pytest.mark.parametrize("shape", ["I use no <think> tags.\n{}", "<think>a</think>{}</think>\n"])
def test_a_stray_tag_costs_no_answer(shape):
    assert read_programs(shape.format(whole := program(sign("a", "return 1")))) == [whole]


@pytest.mark.parametrize(("opens", "closes"), [*TAGS, ("", "</think>")])
@pytest.mark.parametrize("fence", ["```text\n{}\n```\nEnjoy", "{}", "Here:\n{}\n```", "````md\n```\n{}```\n````"])
def test_queries_genomes_and_claims_skip_reasoning_too(opens, closes, fence):
    def reply(draft, answer):
        return f"{opens}\n```\n{draft}\n```\nNo.{closes}{fence.format(answer)}"

    assert read_queries(reply("a draft", "1. wide border\nblue veil")) == ["wide border", "blue veil"]
    genomes = [{"layers": [], "why": "a </think> and ```"}]
    assert read_reply(reply('{"genomes": [1]}', json.dumps({"genomes": genomes}))).genomes == genomes
    assert read_reply(reply('{"genomes": [1]}', "None.")) is None
    assert [each.text for each in drafts(f"{opens}It's a draft of #2. [2]{closes}Moles itch. [1]")] == ["Moles itch."]
    assert declines(f"{opens}See [1].{closes}NOT COVERED")


@pytest.mark.parametrize("opens", [opens for opens, _ in TAGS])
def test_reasoning_that_never_ends_holds_no_answer(opens):
    reply = f'{opens}\nMoles itch. [1]\n```json\n{{"genomes": [1]}}\n```'
    assert (read_queries(reply), read_reply(reply), drafts(reply)) == ([], None, [])


def test_cut_queries_and_genomes_keep_those_that_were_finished():
    assert read_queries("```text\nwide border\nblue ve", is_cut=True) == ["wide border"]
    assert read_queries("The user wants queries.\nPerhaps", is_cut=True) == []
    genomes = [{"layers": [{"heads": number}], "reasons": [{"gene": "layers"}]} for number in (1, 2)]
    text = json.dumps({"genomes": genomes})
    kept = [found.genomes if (found := read_reply(text[:end], is_cut=True)) else [] for end in range(len(text) + 1)]
    assert sorted({len(each) for each in kept}) == [0, 1, 2] and all(each == genomes[: len(each)] for each in kept)
