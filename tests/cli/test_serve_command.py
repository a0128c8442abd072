"""`tokmote serve` as a user starts and stops it."""

import json
import os
import signal
import socket
import subprocess
import sys

import openai
import pytest

from tests.support import vocabs
from tests.support.models import smollm2_gguf
from tests.support.serving import user
from tokmote.models.model import load_model


def test_a_real_model_streams_the_reply_of_chat(run_with_model):
    gguf, question = smollm2_gguf(), "What is a UART?"
    options = ["--seed=3", "--max-tokens=12", "--json", "-p", question]
    chat = json.loads(run_with_model(load_model(str(gguf)), "chat", *options).out)
    command = [sys.executable, "-m", "tokmote", "serve", gguf, "--on", vocabs.QEMU, "--port=0"]
    environment = {**os.environ, "TOKMOTE_API_KEY": "secret"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as server:
        try:
            url = server.stdout.readline().rpartition(" ")[2].strip()
            assert url.startswith("http://127.0.0.1:"), server.stderr.read()
            with openai.OpenAI(base_url=url, api_key="secret") as client:
                stream = client.chat.completions.create(
                    model="any", messages=user(question), seed=3, max_tokens=12, stream=True
                )
                text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
                with pytest.raises(openai.AuthenticationError):
                    client.with_options(api_key="wrong").models.list()
        finally:
            server.send_signal(signal.SIGINT)
        errors = server.stderr.read()
    assert text == chat["message"]["content"]
    assert (server.returncode, "Traceback" in errors, "secret" in errors) == (0, False, False)


def test_what_would_stop_the_server_is_found_before_the_weights_load(run_with_model, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --port" in run_with_model(None, "serve", f"--port={port}", status=2).err
    assert "API key" in run_with_model(None, "serve", "--port=0", "--api-key=", status=2).err
    assert "is empty" in run_with_model(None, "serve", "--port=0", "--host=", status=2).err
    assert "hermes" in run_with_model(None, "serve", "--port=0", "--format=hermse", status=2).err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "'serve' extra" in run_with_model(None, "serve", "--port=0", status=3).err
