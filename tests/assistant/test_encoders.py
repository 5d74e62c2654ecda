"""The 8-bit graphs against transformers, and the paper's large models as tiny ones of the same architecture."""

import numpy as np
import pytest
from support.assistant_library import SETTINGS
from support.model_servers import OpenAIServer

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.encoders import DEFAULT_EMBEDDER, open_embedder
from signsmith.assistant.encoders.bert import CrossEncoder, model_file
from signsmith.assistant.indexing import build_index
from signsmith.assistant.settings import AssistantSettings
from signsmith.errors import InputError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("models")
PAIRS = [("A virus causes warts.", "Warts are caused by a virus."), ("Is it raining?", "Moles are mostly harmless.")]
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def cached(model):
    return model_file(model, "config.json", offline=True).parent


def tokenizer_of(model, **special):
    return transformers.PreTrainedTokenizerFast(tokenizer_file=str(cached(model) / "tokenizer.json"), **special)


def saved(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_embeddings_agree_with_transformers():
    reference, text = transformers.BertModel.from_pretrained(cached(DEFAULT_EMBEDDER)), " ".join(PAIRS[0])
    states = reference(**tokenizer_of(DEFAULT_EMBEDDER)(text, return_tensors="pt")).last_hidden_state
    expected = torch.nn.functional.normalize(states.mean(dim=1)).detach().numpy()[0]
    assert open_embedder(DEFAULT_EMBEDDER, SETTINGS).embed([text])[0] @ expected > 0.97


@pytest.mark.parametrize("model", [SETTINGS.reranker, SETTINGS.checker])
def test_logits_agree_with_transformers(model):
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(cached(model))
    inputs = (
        tokenizer_of(model)(*pair, return_tensors="pt", return_token_type_ids=model == SETTINGS.reranker)
        for pair in PAIRS
    )
    expected = [reference(**one).logits[0].tolist() for one in inputs]
    np.testing.assert_allclose(CrossEncoder(model, SETTINGS).logits(PAIRS), expected, atol=0.5)


def test_gte_qwen_reads_both_ways_and_replaces_an_indexs_vectors(library, index, tmp_path):
    tokenizer = tokenizer_of(SETTINGS.checker, eos_token="</s>")
    torch.manual_seed(0)
    shape = TINY | {"num_hidden_layers": 2, "num_key_value_heads": 1, "initializer_range": 0.5}
    model = transformers.Qwen2Model(transformers.Qwen2Config(vocab_size=len(tokenizer), **shape)).eval()
    name = saved(tmp_path / "gte", model, tokenizer)
    ids = torch.tensor([[*tokenizer.encode("itchy skin", add_special_tokens=False), tokenizer.eos_token_id]])
    causal, both_ways = (
        torch.nn.functional.normalize(model(ids, is_causal=flag).last_hidden_state[0, -1], dim=0).detach().numpy()
        for flag in (True, False)
    )
    vector = open_embedder(name, SETTINGS).embed(["itchy skin"])[0]
    assert np.allclose(vector, both_ways, atol=1e-4) and not np.allclose(vector, causal, atol=1e-4)
    summary = build_index(library, index, AssistantSettings(embedder=name))
    assert summary.embedded == summary.passages
    assert Assistant(index).ask("How is scabies treated?").sources[0].title == "Scabies"


def test_pairrm_ranks_and_what_genfuser_writes_is_checked(index, tmp_path):
    from signsmith.assistant.encoders.large import PairNetwork, PairRM

    markers = {"source": "<|source|>", "cand1": "<|candidate1|>", "cand2": "<|candidate2|>"}
    tokenizer = tokenizer_of(DEFAULT_EMBEDDER)
    tokenizer.add_tokens(list(markers.values()))
    ids = {f"{name}_prefix_id": tokenizer.convert_tokens_to_ids(marker) for name, marker in markers.items()}
    torch.manual_seed(0)
    config = transformers.DebertaV2Config(vocab_size=len(tokenizer), n_tasks=1, initializer_range=0.5, **TINY, **ids)
    ranker = saved(tmp_path / "ranker", PairNetwork(config), tokenizer)
    shape = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 1, "decoder_start_token_id": 0}
    writer = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=len(tokenizer), **shape))
    writer.generation_config.suppress_tokens = list(range(2000))  # so that its noise is words
    fuser = saved(tmp_path / "fuser", writer, tokenizer)
    question, claims = (
        "How is psoriasis treated?",
        ["Methotrexate can damage the liver.", "Cyclosporine can raise blood pressure."],
    )
    scores = PairRM(ranker, SETTINGS).scores(question, claims)
    assert scores[0] == -scores[1] != 0
    with pytest.raises(InputError, match=r"wrong kind|cannot be loaded"):
        PairRM(fuser, SETTINGS)
    worse, better = sorted(claims, key=lambda claim: scores[claims.index(claim)])
    with OpenAIServer(lambda prompt: f"{worse} [1]") as one, OpenAIServer(lambda prompt: f"{better} [1]") as other:
        models = [{"name": "openai:m", "base_url": server.url} for server in (one, other)]
        settings = AssistantSettings(models=models, trusted=[one.url, other.url], pair_ranker=ranker, fuser=fuser)
        answer = Assistant(index, settings).ask(question)
    assert [claim.text for claim in answer.claims] == [better, worse] and answer.withheld > 0
