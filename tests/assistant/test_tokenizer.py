"""Needs no transformers, so that it also runs where the newest tokenizers is installed."""

import pytest
from support.assistant_library import SETTINGS

from signsmith.assistant.encoders import DEFAULT_EMBEDDER
from signsmith.assistant.encoders.bert import model_file
from signsmith.assistant.encoders.tokenizer import Tokenizer

pytestmark = pytest.mark.usefixtures("models")
CLS, SEP, A, B = 101, 102, 1037, 1038


def tokenizer_of(model, max_tokens):
    return Tokenizer(model_file(model, "tokenizer.json", offline=True), max_tokens)


def test_the_files_own_padding_and_length_do_not_count():
    tokenizer = tokenizer_of(DEFAULT_EMBEDDER, 200)  # its file pads and cuts to 128
    assert tokenizer.encode("a b") == ([CLS, A, B, SEP], [0] * 4)
    assert tokenizer.encode("a b", add_special_tokens=False)[0] == [A, B]
    assert tokenizer.encode("a " * 300)[0] == [CLS, *[A] * 198, SEP]


def test_the_longer_text_of_a_pair_is_cut():
    ids, types = tokenizer_of(SETTINGS.reranker, 8).encode(("a a", "b " * 20))
    assert (ids, types) == ([CLS, A, A, SEP, B, B, B, SEP], [0] * 4 + [1] * 4)
