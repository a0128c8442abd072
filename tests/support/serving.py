"""A server on loopback, in a thread of this process, with a stand-in for the model's weights."""

import contextlib
import functools
import http.client
import json
import threading
import time
import zlib
from dataclasses import dataclass

import numpy as np
import openai

import tokmote
from tests.support import vocabs
from tests.support.assistants import TOOLS as HOUSE_TOOLS
from tokmote.serve.access import Access
from tokmote.serve.engine import Engine
from tokmote.serve.link import Link
from tokmote.serve.server import Server, base_url, listen
from tokmote.sources.downloads import llama_cpp_data
from tokmote.vocab.vocab import contents_of

TOOLS = [tool.in_openai_shape() for tool in HOUSE_TOOLS]
CONTROLS = ("<|im_end|>", "<|im_start|>", "<s>", "[THINK]", "[/THINK]")
END = 256
PATIENCE = 120  # seconds; only against a hang


@functools.cache
def byte_vocab():
    """Each byte is a token, so every text and every character is split wherever it can be."""
    return vocabs.toy(specials=CONTROLS)


def template(name):
    return (llama_cpp_data() / "models" / "templates" / f"{name}.jinja").read_text()


def hermes_call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def user(text):
    return [{"role": "user", "content": text}]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class StandIn:
    """Writes `script`, or else random letters without end, which depend on all that it was fed."""

    name = "stand-in"
    context_size = 4096

    def __init__(self, chat_template=None):
        self.chat_template = self.tool_template = chat_template or template("Qwen-Qwen3-0.6B")
        self.reset()

    def reset(self):
        self.script, self.prompt, self.written = None, [], []
        self.turns = self.steps = 0
        self.on_step = lambda: None

    def says(self, *pieces):
        """Each piece is a text or a token."""
        listed = ([piece] if isinstance(piece, int) else piece.encode() for piece in pieces)
        self.script = [token for piece in listed for token in piece]

    @property
    def prompt_text(self):
        return b"".join(map(contents_of(byte_vocab()).piece, self.prompt)).decode()

    def start(self, prompt):
        self.prompt, self.written = list(prompt), []
        self.turns += 1
        return self._row()

    def advance(self, token):
        self.written.append(token)
        return self._row()

    def _row(self):
        self.steps += 1
        self.on_step()
        row = np.linspace(-40, -41, byte_vocab().size, dtype=np.float32)
        row[: ord("!")] -= 5  # so that a grammar which overrules the script adds no whitespace
        if self.script is None:
            seed = zlib.crc32(np.array(self.prompt + self.written).tobytes())
            row[ord("a") : ord("z") + 1] = np.random.default_rng(seed).normal(size=26)
        else:
            row[[*self.script[len(self.written) :], END][0]] = 0
        return row


@dataclass
class Served:
    model: StandIn
    link: Link
    engine: Engine
    server: Server
    port: int
    client: openai.OpenAI

    def ask(self, question="Hi", **options):
        messages = user(question) if isinstance(question, str) else question
        return self.client.chat.completions.create(model="any", messages=messages, **options)

    def both(self, question="Hi", **options):
        """Return the whole answer's choice, having checked that the stream joins up to the same."""
        whole = self.ask(question, **options)
        *chunks, last = self.ask(
            question, stream=True, stream_options={"include_usage": True}, **options
        )
        assert (last.choices, last.usage) == ([], whole.usage)
        *reasons, reason = (chunk.choices[0].finish_reason for chunk in chunks)
        (choice,) = whole.choices
        assert (set(reasons), reason) == ({None}, choice.finish_reason)
        deltas, message = [c.choices[0].delta.to_dict() for c in chunks], choice.message.to_dict()
        assert deltas[0]["role"] == message["role"] == "assistant"
        for key in ("content", "reasoning_content"):
            assert "".join(delta.get(key, "") for delta in deltas) == (message.get(key) or "")
        calls = [{"index": n, **call} for n, call in enumerate(message.get("tool_calls", ()))]
        assert [call for delta in deltas for call in delta.get("tool_calls", ())] == calls
        return choice

    def send(self, body=None, headers=None, method="POST", path="/v1/chat/completions"):
        """Return a connection whose response is still to be read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = json.dumps({"messages": user("Hi"), **body}) if isinstance(body, dict) else body
        connection.request(
            method, path, data, {"Content-Type": "application/json", **(headers or {})}
        )
        return connection

    def fetch(self, *arguments, **options):
        with contextlib.closing(self.send(*arguments, **options)) as connection:
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def refusal(self, *arguments, status=400, **options):
        got, body = self.fetch(*arguments, **options)
        assert got == status, body
        assert body["error"].keys() == {"message", "type", "param", "code"}
        return body["error"]

    def wait_for_requests(self, count):
        wait_until(lambda: self.engine._requests == count)


@contextlib.contextmanager
def serving(model, on="host", key=None, connect=None, tool_format=None):
    connect = connect or (lambda: tokmote.connect(on, byte_vocab()))
    with listen("127.0.0.1", 0) as listener, contextlib.closing(Link(connect)) as link:
        engine = Engine(model, byte_vocab(), link, tool_format)
        server = Server(engine, Access("127.0.0.1", key))
        url, port = base_url(listener), listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with openai.OpenAI(base_url=url, api_key=key or "none", max_retries=0) as client:
                yield Served(model, link, engine, server, port, client)
        finally:
            wait_until(lambda: server.started)
            server.should_exit = True
            thread.join()
