import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.programs import AREA, PLAIN, program, sign, signs_of

from signsmith.programs.catalogue import chapters, chapters_for
from signsmith.programs.directions import direction
from signsmith.programs.linking import link
from signsmith.programs.manual import toolkit_manual
from signsmith.programs.parsing import parse_program, write_program
from signsmith.programs.sign import Citation, Claim
from signsmith.programs.static_checks import InvalidProgram


def test_a_sign_takes_only_the_code_that_it_uses():
    helpers = (
        "LIMIT = 3\nUNUSED = 4\ndef inner(): return LIMIT\ndef outer(): return inner()\ndef other(): return UNUSED\n"
    )
    first, second = signs_of(sign("first", "return outer()"), AREA, preamble=helpers)
    assert [name in first.code for name in ("LIMIT", "inner", "UNUSED", "other", "area", "tk.sign")] == [
        1,
        1,
        0,
        0,
        0,
        0,
    ]
    assert "LIMIT" not in second.code


def test_rewording_keeps_the_digest_and_a_changed_helper_does_not():
    (original,) = signs_of(sign("a", "return K * 2"), preamble="K = 1\n")
    (reworded,) = signs_of(sign("b", "# why\nreturn (K*2)", definition="Other words."), preamble="J = 5\nK = 1\n")
    (changed,) = signs_of(sign("a", "return K * 2"), preamble="K = 2\n")
    assert original.digest == reworded.digest != changed.digest


def test_statements_with_side_effects_stay_with_every_sign():
    (only,) = signs_of(sign("a", "return T[0]"), preamble="T = [1]; T[0] += 1\nT[0] += 1\n")
    scope = {}
    exec(link([only, only])[0][0].source, scope)
    assert scope["a"](None) == 3


def test_signs_share_a_module_unless_a_name_means_two_things():
    one, same, other = (
        signs_of(sign(name, "return max(K)"), preamble=f"K = [{k}]\n")[0] for name, k in ("a1", "b1", "c2")
    )
    (shadowing,) = signs_of(sign("d", "return max(0)"), preamble="def max(x): return 9\n")
    assert link([one, same, other, shadowing])[1] == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(:", "syntax error on line 1"),
        ("import os", "os is not an approved library"),
        ("from signsmith import storage", "not an approved library"),
        ("from numpy import *", "one by one"),
        ("x = open('f')", "open is not available"),
        ("x = 1", "declares no sign"),
        (program(AREA, AREA), "defined twice"),
        (program("@tk.sign(definition=D)\ndef a(scene): pass"), "must be literals"),
        (program("@tk.sign(definition='Something.')\ndef a(scene): pass"), "rationale: field required"),
        ("x = " + "(" * 500 + ")" * 500, "nested"),
        ("x = 1" + " + 1" * 20_000, "nested"),
        ("#" * 200_001, "longer than the limit"),
    ],
    ids=range(12),
)
def test_a_broken_program_is_told_why(source, cause):
    with pytest.raises(InvalidProgram, match=cause):
        parse_program(source)


@given(
    st.integers(0, len(PLAIN)),
    st.integers(0, 20),
    st.text(max_size=8) | st.sampled_from(["\n", "\f", "\\\n", ";", "@"]),
)
def test_a_damaged_program_parses_or_is_refused(at, cut, inserted):
    with contextlib.suppress(InvalidProgram):
        link(parse_program(PLAIN[:at] + inserted + PLAIN[at + cut :]))


@given(st.text(min_size=1, max_size=60))
def test_any_quote_is_written_as_text_and_read_back(quote):
    cited = signs_of(AREA)[0].model_copy(update={"citation": Citation(source="file:1", quote=quote)})
    assert parse_program(write_program([cited])) == [cited]


def test_the_whole_catalogue_links_into_one_module_and_survives_rewriting():
    signs = [sign for chapter in chapters() for sign in chapter.signs]
    assert len({sign.name for sign in signs}) == len({sign.digest for sign in signs}) == len(signs)
    for start in range(0, len(signs), 150):
        some = signs[start : start + 150]
        assert {(s.name, s.digest) for s in parse_program(write_program(some))} == {(s.name, s.digest) for s in some}
    assert len(link(signs)[0]) == 1


@pytest.mark.parametrize(
    ("task", "wanted", "unwanted"),
    [
        ("keloid versus hypertrophic scars", "scars", "cells"),
        ("breast masses in ultrasound", "mass_margins", "pigmented"),
        ("melanoma in dermoscopy", "pigmented", "scans"),
    ],
)
def test_the_catalogue_offers_what_suits_the_task(task, wanted, unwanted):
    names = {chapter.name for chapter in chapters_for(task, [])}
    assert {wanted, "general"} <= names
    assert unwanted not in names
    assert chapters_for("ripe versus unripe fruit", []) == chapters()


def test_expected_directions_follow_class_names():
    claim = Claim(name="a", definition="b", rationale="c", higher_in="melanoma|malignant", lower_in="nevus")
    assert direction(claim, ["Nodular melanoma", "non-melanoma", "Nevus", "not_malignant"]) == [1, 0, -1, 0]


def test_the_manual_describes_every_entry():
    lines = toolkit_manual().splitlines()
    assert any(line.startswith("scene.lesion:") for line in lines)
    assert [line for line in lines if line.endswith(": ")] == []
