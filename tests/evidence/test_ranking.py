import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsmith.evidence.bm25 import BM25, K1
from signsmith.evidence.chunking import chunks
from signsmith.evidence.document import Document, Section
from signsmith.evidence.index import ExcerptIndex, rank


def postings(texts, term):
    return np.array([at for at, text in enumerate(texts) for word in text if word == term], int)


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=6), min_size=1, max_size=12))
def test_bm25_agrees_with_sqlites(texts):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE texts USING fts5(body)")
        database.executemany("INSERT INTO texts VALUES (?)", [[" ".join(text)] for text in texts])
        expected = dict(database.execute(f"SELECT rowid - 1, -bm25(texts) / {K1 + 1} FROM texts('a OR b')"))
    terms, lengths = [(1.0, postings(texts, term)) for term in "ab"], np.array(list(map(len, texts)))
    scores = BM25(b=0.75, smooth_idf=False).rank(terms, lengths, len(texts))
    assert scores == pytest.approx(expected, rel=1e-9)
    assert list(scores) == sorted(scores, key=lambda at: (-scores[at], at))


def test_with_a_smooth_idf_a_term_that_every_text_holds_still_counts():
    scores = BM25(b=0, smooth_idf=True).rank([(0.5, np.array([0, 1, 1]))], np.array([3, 9]), 1)
    assert scores == {1: pytest.approx(0.5 * math.log(1.2) * 2 / (2 + K1))}


def test_indexes_are_ranked_as_one_collection():
    texts = ("A mole is round.", "A wart is rough.", "A mole, a dark mole.")
    works = [Document(id=text, origin="file", title="", sections=(Section(text=text),)) for text in texts]
    apart = rank([ExcerptIndex(works[:2]), ExcerptIndex([]), ExcerptIndex(works[2:])], {"mole": 1}, 5)
    assert apart == rank([ExcerptIndex(works)], {"mole": 1}, 5)
    assert [excerpt.text for _, excerpt in apart] == [texts[2], texts[0]]
    assert rank([ExcerptIndex([])], {"mole": 1}, 5) == []


def test_paragraphs_stay_whole_unless_chunks_are_to_be_even():
    text = "Signs:\n\nOne is. Two is. Six is. Ten is.\n\nEnd."
    whole, even = ([text[slice(*span)] for span in chunks(text, 25, 50, even=even)] for even in (False, True))
    assert whole == ["Signs:\n\nOne is. Two is. Six is. Ten is.", "End."]
    assert even == ["Signs:\n\nOne is. Two is.", "Six is. Ten is.", "End."]
