"""OpenAI, and any server that speaks its chat completions: Azure, Ollama, vLLM, Gemini, `transformers serve`."""

import re
from typing import Any
from urllib.parse import urlsplit

from signsmith.agents.providers.base import Stop, whole_text
from signsmith.agents.providers.reply import StreamedReply, reported
from signsmith.agents.providers.server import SDK_KEY, ServerProvider
from signsmith.boundary.messages import ModelCall
from signsmith.errors import InputError

# No tool is offered, so a call of one is malformed, as is any reason not known here.
STOPS: dict[str, Stop] = {"stop": "complete", "length": "cut", "model_length": "cut", "content_filter": "refused"}
CONTEXT_SIZES = (2048, 4096, 8192, 16384, 32768)


class OpenAIProvider(ServerProvider):
    default_url = "https://api.openai.com/v1"
    default_model = "gpt-6.2-sol"
    key_variable = "OPENAI_API_KEY"
    sdk_variables = ("AZURE_OPENAI_",)

    def open_sdk(self) -> None:
        import openai

        self.sdk_error = openai.OpenAIError
        host, version = urlsplit(self.destination).hostname or "", self.settings.azure_api_version
        self._at_openai = self.destination == self.default_url or host.endswith(".api.openai.com")
        self._at_azure = bool(version) or host.endswith((".azure.com", ".azure.us"))
        self._client = openai.OpenAI(
            api_key=SDK_KEY,
            base_url=self.destination,
            default_query={"api-version": version} if version else None,
            http_client=self.http,
            max_retries=0,
            timeout=self.http.timeout,
        )

    def key_header(self, key: str) -> dict[str, str]:
        return {"api-key": key} if self._at_azure else super().key_header(key)

    def _request(self, call: ModelCall, max_output_tokens: int) -> dict[str, Any]:
        system = [{"role": "system", "content": call.system}] if call.system else []
        # OpenAI's reasoning models reject max_tokens, at Azure too; Ollama ignores the newer name.
        limit = "max_completion_tokens" if self._at_openai or self._at_azure else "max_tokens"
        request = {
            "model": self.model,
            "messages": [*system, {"role": "user", "content": call.prompt}],
            "stream_options": {"include_usage": True},
            limit: max_output_tokens,
        }
        if self._at_openai:
            request["store"] = False
        if self.settings.temperature is not None:
            request["temperature"] = self.settings.temperature
        return request

    def stream(self, call: ModelCall, max_output_tokens: int, reply: StreamedReply) -> None:
        refused = False
        with self._client.chat.completions.create(stream=True, **self._request(call, max_output_tokens)) as stream:
            for chunk in stream:
                reply.model = chunk.model or reply.model
                if chunk.usage:
                    reply.input_tokens, reply.output_tokens = chunk.usage.prompt_tokens, chunk.usage.completion_tokens
                    # Gemini bills thinking as output, but counts it only in the total.
                    unlisted = reported(chunk.usage.total_tokens) - reported(reply.input_tokens)
                    if reported(reply.input_tokens) and unlisted > reported(reply.output_tokens):
                        reply.output_tokens = unlisted
                for choice in (chunk.choices or [])[:1]:
                    if delta := choice.delta:
                        refused = refused or bool(delta.refusal)
                        reply.add(_answer_text(delta.content) or delta.refusal or "")
                    if choice.finish_reason:
                        reply.stop = STOPS.get(choice.finish_reason, "malformed")
        if refused:
            reply.stop = "refused"
        read = reported(reply.input_tokens)
        if read and not (self._at_openai or self._at_azure) and was_truncated(whole_text(call), read):
            raise InputError(
                f"{self.destination} read only {read} tokens of a prompt of {len(whole_text(call))} characters, so it "
                "dropped the rest. Give the model a longer context: for Ollama, restart the server with "
                "OLLAMA_CONTEXT_LENGTH=65536."
            )


PROVIDER = OpenAIProvider


def _answer_text(content: Any) -> str | None:
    """Most servers give reasoning a field of its own, which is not read. Mistral's lists it among the content."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content


def was_truncated(prompt: str, tokens_read: int) -> bool:
    """Whether a server read fewer tokens than any tokenizer makes of `prompt`, or too few that just fill a context."""
    fills_a_context = any(0 <= size - tokens_read <= 1 for size in CONTEXT_SIZES)
    fewest = 0.9 * len(re.findall(r"\w+", prompt))
    return tokens_read < (max(fewest, len(prompt) / 4.5) if fills_a_context else fewest)
