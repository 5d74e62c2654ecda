"""A model's tokenizer, the same under tokenizers 1.x and under 0.23, which transformers requires."""

from pathlib import Path
from typing import Any

Text = str | tuple[str, str]


class Tokenizer:
    """Never pads, and cuts at `max_tokens`. Thread-safe."""

    def __init__(self, file: Path, max_tokens: int) -> None:
        import tokenizers

        library: Any = tokenizers  # its types are those of one release alone
        self._tokenizer = loaded = library.Tokenizer.from_file(str(file))
        self._is_compiled = hasattr(loaded, "compile")  # from 1.0, only a compiled tokenizer encodes
        if self._is_compiled:
            loaded.padding, loaded.truncation = None, library.Truncation(max_tokens)
            self._tokenizer = loaded.compile()
        else:
            loaded.no_padding()
            loaded.enable_truncation(max_tokens)

    def encode(self, text: Text, *, add_special_tokens: bool = True) -> tuple[list[int], list[int]]:
        """The ids and type ids of a text, or of a pair."""
        arguments = (text,) if self._is_compiled or isinstance(text, str) else text  # 0.23 takes a pair as two
        tokens = self._tokenizer.encode(*arguments, add_special_tokens=add_special_tokens)
        return tokens.ids, tokens.type_ids
