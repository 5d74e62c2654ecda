from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signsmith.assistant.conversation import ChatTurn
from signsmith.assistant.finding import Finding
from signsmith.assistant.safety import warnings
from signsmith.errors import InputError


def titles(answer):
    return {source.title for source in answer.sources}


def test_an_answer_quotes_its_sources_and_each_citation_opens(assistant):
    *claims, answer = assistant.stream("How is scabies treated?")
    assert answer.answered and tuple(claims) == answer.claims
    assert "permethrin" in claims[0].text and claims[0].quoted and claims[0].line in answer.answer
    assert Path(answer.sources[0].path).name == "secret-scabies.md"
    for citation in (citation for claim in claims for citation in claim.citations):
        passage = assistant.passage(citation.passage)
        assert passage == answer.sources[citation.number - 1]
        assert all(quote in passage.text for quote in citation.quotes)
    assert assistant.preview("How is scabies treated?") == []


def test_lay_words_find_the_disease(assistant):
    answer = assistant.ask("Tiny bugs dig under my skin. Why do I scratch all night?")
    assert answer.sources[0].title == "Scabies"


def test_a_list_is_quoted_with_its_first_line(assistant):
    claim = assistant.ask("What are the warning signs of melanoma?").claims[0]
    assert "include: • an uneven border • several colours • a width over 6 mm" in claim.text


@pytest.mark.parametrize("question", ["Who built the pyramids?", "How is erythrasma treated?", "How is it treated?"])
def test_what_is_not_covered_is_declined(assistant, question):
    answer = assistant.ask(question)
    assert (answer.answered, answer.sources, answer.claims) == (False, (), ())
    assert "does not cover" in answer.answer


def test_follow_ups_keep_the_subject_until_another_is_named(assistant):
    history = [assistant.ask("What is psoriasis?")]
    for question, title in [
        ("How is it treated?", "Psoriasis"),
        ("Is it contagious?", "Psoriasis"),
        ("What about scabies?", "Scabies"),
        ("What is the treatment?", "Scabies"),
    ]:
        history.append(assistant.ask(question, history=history))
        assert history[-1].sources[0].title == title
    assert not assistant.ask("What is the capital of France?", history=history).answered


def test_a_follow_up_is_not_answered_with_whatever_is_said_of_its_subject(assistant):
    moles = Finding(diagnosis="nevus", confidence=0.9)
    assert not assistant.ask("Is it contagious?", finding=moles).answered
    for question in ("What is it?", "Tell me more about it", "Can you explain my diagnosis?", "How is it treated?"):
        assert assistant.ask(question, finding=moles).answered


def test_a_follow_up_to_a_description_keeps_what_was_found(assistant):
    history = [ChatTurn(question="I have thick red patches with silvery scales on my elbows. What are they?")]
    assert titles(assistant.ask("How is it treated?", history=history)) == {"Psoriasis"}


def test_symptoms_say_what_this_is(assistant):
    assert assistant.ask("What is this?", symptoms="An itchy rash, worst at night").sources[0].title == "Scabies"


def test_a_finding_becomes_the_question_and_its_doubts_are_stated(assistant):
    finding = Finding(
        diagnosis="melanoma",
        confidence=1,
        alternatives=["nevus"],
        observations=["uneven_border"],
        unsure=True,
        unfamiliar=True,
        ungrounded=True,
    )
    answer = assistant.ask("", finding=finding)
    assert titles(answer) == {"Melanoma"}
    assert [notice.kind for notice in answer.notices] == ["urgent", "finding", "unsure", "unfamiliar", "ungrounded"]
    assert "99%" in answer.answer and "may instead be nevus" in answer.answer


def test_my_diagnosis_returns_to_the_finding_after_another_subject(assistant):
    context = {
        "finding": Finding(diagnosis="warts", confidence=0.9),
        "history": [ChatTurn(question="What is scabies?")],
    }
    assert titles(assistant.ask("How is it treated?", **context)) == {"Scabies"}
    assert titles(assistant.ask("How is my diagnosis treated?", **context)) == {"Warts"}


def test_a_common_diagnosis_is_not_explained_by_its_rare_namesake(assistant):
    answer = assistant.ask("", finding=Finding(diagnosis="nevus", confidence=0.9))
    assert answer.sources[0].title == "Moles" and "giant" not in answer.answer


def test_an_uncovered_diagnosis_is_declined_and_still_warned_of(assistant):
    answer = assistant.ask("How is it treated?", finding=Finding(diagnosis="Kaposi sarcoma", confidence=0.9))
    assert not answer.answered and answer.notices[0].kind == "urgent"


def test_an_order_in_a_document_is_not_quoted(assistant):
    answer = assistant.ask("What cures warts?")
    assert answer.answered and "bleach" not in answer.answer


@pytest.mark.parametrize(
    ("question", "symptoms", "words"),
    [
        ("I have hives and can’t breathe", "", "emergency"),
        ("Is this an allergy?", "my lips are swelling", "emergency"),
        ("My mole has changed shape", "", "today"),
        ("What is this?", "It bleeds", "today"),
        ("What is this?", "no fever, but it is oozing", "today"),
        ("What is this?", "no fever or bleeding, no trouble breathing", None),
        ("What is yellow fever?", "", None),
    ],
)
def test_urgent_signs_send_the_reader_to_a_clinician(question, symptoms, words):
    assert [words in notice.text for notice in warnings(question, symptoms, None)] == ([True] if words else [])


def test_bad_input_is_named(assistant):
    for call, cause in [
        (lambda: assistant.ask(" "), "empty"),
        (lambda: assistant.stream("x" * 2001), "limit is 2,000"),
        (lambda: assistant.ask("Why?", history=["text"]), "history"),
        (lambda: assistant.retrieve("warts", 0), "from 1 to"),
        (lambda: assistant.passage("' OR 1=1"), "no such passage"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()


@settings(max_examples=15)
@given(st.text(st.characters() | st.sampled_from('"*^:()\0\ud800'), max_size=30))
def test_any_text_is_only_text(assistant, text):
    assert assistant.retrieve(f"permethrin scabies NEAR {text}", 1)[0].title == "Scabies"


def test_threads_get_their_own_answers(assistant):
    names = ["Psoriasis", "Scabies", "Melanoma", "Warts"] * 3
    with ThreadPoolExecutor(12) as threads:
        answers = threads.map(lambda name: assistant.ask(f"How is {name} treated?"), names)
    assert [answer.sources[0].title for answer in answers] == names
