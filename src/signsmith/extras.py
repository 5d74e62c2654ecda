"""The optional extras, and the message for a job that lacks one."""

from importlib.util import find_spec

from signsmith.errors import InputError

MODULES = {
    "benchmark": ("matplotlib", "xgboost"),
    "torch": ("torch", "transformers"),
    "assistant": ("huggingface_hub", "onnx", "onnxruntime", "qdrant_client", "snowballstemmer", "tokenizers"),
    "web": ("fastapi", "python_multipart", "uvicorn"),
    "ray": ("ray",),
}


def lacking(extra: str) -> list[str]:
    """Its modules that are not installed. None is imported."""
    return [name for name in MODULES[extra] if find_spec(name) is None]


def require_extra(extra: str) -> None:
    if names := lacking(extra):
        raise InputError(
            f'This needs {", ".join(names)}. In the folder that signsmith came in, run: pip install ".[{extra}]"'
        )
