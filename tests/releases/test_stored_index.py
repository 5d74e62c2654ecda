import pytest

pytest.importorskip("onnxruntime")
hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(scope="module", autouse=True)
def models():
    """The release made its index with the default models."""
    for model in ("sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"):
        try:
            hub.try_to_load_from_cache(model, "model.safetensors") or hub.hf_hub_download(model, "model.safetensors")
        except Exception as error:  # the hub's client raises those of its HTTP library as well as its own
            pytest.skip(f"{model} cannot be had: {type(error).__name__}")


def test_an_index_answers_as_it_did_and_is_brought_up_to_date(stored):
    found = {name: stored.repeat(name) for name in ("ask", "follow up", "update index", "ask after update")}
    stored.assert_same("update index", found.pop("update index"))
    for name, answer in found.items():
        assert answer["answered"] and answer["answer"] == stored.answer(name)["answer"]
    files = (path for path in (stored.folder / "index").rglob("*") if path.is_file())
    assert not any(b"salicylic acid" in path.read_bytes() for path in files)  # its leaflet is gone
    with stored.exactly():
        for name, answer in found.items():
            # Until the update, the index names its files where the release found them.
            stored.assert_same(name, answer, aside=["path"] * (name != "ask after update"))
