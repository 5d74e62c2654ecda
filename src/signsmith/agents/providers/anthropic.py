"""Anthropic's Messages API, streamed, as long replies must be."""

from signsmith.agents.providers.base import Stop
from signsmith.agents.providers.reply import StreamedReply, reported
from signsmith.agents.providers.server import SDK_KEY, ServerProvider
from signsmith.boundary.messages import ModelCall

# No tool, schema or stop sequence is offered, so a reply that ends on one is not what was asked for.
STOPS: dict[str, Stop] = {
    "end_turn": "complete",
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "pause_turn": "cut",
    "stop_sequence": "cut",
    "refusal": "refused",
    "tool_use": "malformed",
    "schema_enforcement_failed": "malformed",
}


class AnthropicProvider(ServerProvider):
    default_url = "https://api.anthropic.com"
    default_model = "claude-sonnet-5-6"
    key_variable = "ANTHROPIC_API_KEY"
    sdk_headers = ("anthropic-version",)

    def open_sdk(self) -> None:
        import anthropic

        self.sdk_error, self._omit = anthropic.AnthropicError, anthropic.omit
        self._client = anthropic.Anthropic(
            api_key=SDK_KEY,  # also keeps the SDK from looking for a profile on disk
            base_url=self.destination.removesuffix("/v1"),  # the SDK appends it
            http_client=self.http,
            max_retries=0,
            timeout=self.http.timeout,
            open_telemetry=False,
        )

    def stream(self, call: ModelCall, max_output_tokens: int, reply: StreamedReply) -> None:
        temperature = self.settings.temperature
        with self._client.messages.create(
            model=self.model,
            system=call.system or self._omit,
            messages=[{"role": "user", "content": call.prompt}],
            max_tokens=max_output_tokens,
            stream=True,
            extra_body=None if temperature is None else {"temperature": temperature},  # the SDK has no such argument
        ) as stream:
            for event in stream:
                if event.type == "message_start":
                    reply.model = event.message.model or reply.model
                    _count_input(event.message.usage, reply)
                elif event.type == "content_block_start" and event.content_block.type == "text":
                    reply.add(event.content_block.text or "")
                elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                    reply.add(event.delta.text)
                elif event.type == "message_delta":
                    reply.stop = STOPS.get(event.delta.stop_reason or "", "malformed")
                    reply.output_tokens = event.usage and event.usage.output_tokens
                    _count_input(event.usage, reply)


PROVIDER = AnthropicProvider


def _count_input(usage: object, reply: StreamedReply) -> None:
    """Cached tokens are reported apart from the rest, and a later count replaces an earlier one only by growing."""
    parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    reply.input_tokens = max(reported(reply.input_tokens), sum(reported(getattr(usage, part, 0)) for part in parts))
