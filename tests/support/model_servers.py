"""Scripted OpenAI and Anthropic servers on loopback, for the real SDKs to talk to.

    with OpenAIServer(lambda prompt: "a reply") as server:
        settings = AuthorSettings(name="openai:any", base_url=server.url)

A script maps the prompt to a reply's text, or to an Answer, Failure, Raw or Silence.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    text: str = ""
    stop: str | None = "complete"  # complete, cut, refused, one of the API's own reasons, or None to give no reason
    usage: tuple[int, int] | bool = True  # input and output tokens; True counts them, False reports none
    then: str = "end"  # or, after the text: "drop" the connection, "stall", or report being "overloaded"


@dataclass
class Failure:
    status: int
    message: str = "injected failure"
    code: str = "error"
    headers: dict[str, str] = field(default_factory=lambda: {"Retry-After": "0"})


@dataclass
class Raw:
    body: bytes
    content_type: str = "text/event-stream"
    status: int = 200


@dataclass
class Silence:
    """No answer at all: the connection is dropped, or held until the server closes."""

    drop: bool = False


@dataclass
class Request:
    path: str
    headers: dict[str, str]  # names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def prompt(self):
        return self.json["messages"][-1]["content"]


def in_turn(*replies):
    """A script that gives each reply once, and then repeats the last."""
    waiting = list(replies)
    return lambda prompt: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def event(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        self.close_connection = True
        with suppress(ConnectionError):  # a client may hang up early
            self.respond(self.server.reply_to(request), request)

    def respond(self, reply, request):
        if isinstance(reply, Silence):
            self.server.closing.wait(0 if reply.drop else None)
        elif isinstance(reply, Failure):
            body = json.dumps(self.server.error(reply.code, reply.message)).encode()
            self.send(reply.status, {"Content-Type": "application/json", **reply.headers}, [body])
        elif isinstance(reply, Raw):
            self.send(reply.status, {"Content-Type": reply.content_type}, [reply.body])
        else:
            usage = (len(request.body) // 4, len(reply.text) // 4 + 1) if reply.usage is True else reply.usage
            events = self.server.events(reply, f"{request.json['model']}-served", usage)
            self.send(200, {"Content-Type": "text/event-stream"}, events, reply.then)

    def send(self, status, headers, chunks, then="end"):
        self.send_response(status)
        for name, value in {**headers, "Transfer-Encoding": "chunked", "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if then == "stall":
            self.server.closing.wait()
        elif then != "drop":
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass


class ModelServer(ThreadingHTTPServer):
    """Keeps every request in `requests`. Given a `key`, it rejects any other and echoes it, as real servers do."""

    request_queue_size = 64

    def __init__(self, script, key=None, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.key, self.requests, self.closing = script, key, [], threading.Event()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{self.base_path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, request):
        given = request.headers.get("api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return Failure(401, f"Incorrect API key provided: {given}", "authentication_error")
        if not request.path.partition("?")[0].endswith(self.endpoint):
            return Failure(404, "no such path", "not_found_error")
        reply = self.script(request.prompt)
        return Answer(reply) if isinstance(reply, str) else reply

    def events(self, answer, model, usage):
        yield from self.opening(model, usage)
        size = max(7, len(answer.text) // 50)
        for start in range(0, len(answer.text), size):
            yield self.piece(answer.text[start : start + size], model)
        if answer.then == "overloaded":
            yield event(self.error("overloaded_error", "Overloaded"), "error")
        elif answer.then == "end":
            yield from self.ending(self.stops.get(answer.stop, answer.stop), model, usage)


class OpenAIServer(ModelServer):
    kind, base_path, endpoint = "openai", "/v1", "/chat/completions"
    stops = {"complete": "stop", "cut": "length", "refused": "content_filter"}

    def error(self, code, message):
        return {"error": {"message": message, "type": code, "param": None, "code": code}}

    def chunk(self, model, delta=None, reason=None, usage=None):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": reason}]
        fixed = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0}
        return event({**fixed, "model": model, "choices": choices, "usage": usage})

    def opening(self, model, usage):
        yield self.chunk(model, {"role": "assistant", "content": ""})

    def piece(self, text, model):
        return self.chunk(model, {"content": text})

    def ending(self, reason, model, usage):
        yield self.chunk(model, {}, reason)
        if usage:
            counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
            yield self.chunk(model, usage=counts)
        yield b"data: [DONE]\n\n"


class AnthropicServer(ModelServer):
    kind, base_path, endpoint = "anthropic", "", "/v1/messages"
    stops = {"complete": "end_turn", "cut": "max_tokens", "refused": "refusal"}

    def error(self, code, message):
        return {"type": "error", "error": {"type": code, "message": message}}

    def named(self, name, **fields):
        return event({"type": name, **fields}, name)

    def opening(self, model, usage):
        counts = {"input_tokens": usage[0], "output_tokens": 1} if usage else None
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "model": model}
        yield self.named("message_start", message={**message, "usage": counts})
        yield self.named("content_block_start", index=0, content_block={"type": "thinking", "thinking": ""})
        yield self.named("content_block_delta", index=0, delta={"type": "thinking_delta", "thinking": "Let me see."})
        yield self.named("content_block_stop", index=0)
        yield self.named("ping")
        yield self.named("content_block_start", index=1, content_block={"type": "text", "text": ""})

    def piece(self, text, model):
        return self.named("content_block_delta", index=1, delta={"type": "text_delta", "text": text})

    def ending(self, reason, model, usage):
        yield self.named("content_block_stop", index=1)
        counts = {"output_tokens": usage[1]} if usage else None
        yield self.named("message_delta", delta={"stop_reason": reason}, usage=counts)
        yield self.named("message_stop")
