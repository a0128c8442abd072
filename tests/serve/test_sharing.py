"""Many clients and one device: the queue, hang-ups, and a device that is lost."""

import contextlib
import gc
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import tokmote
from tests.support import vocabs
from tests.support.desk import board_on_a_port
from tests.support.serving import PATIENCE, TOOLS, StandIn, byte_vocab, serving, wait_until
from tokmote.grammar.recipe import Recipe
from tokmote.serve.engine import MAX_REQUESTS


@contextlib.contextmanager
def paused(model):
    """The model waits in its next step until the block ends."""
    released = threading.Event()
    model.on_step = lambda: released.wait(PATIENCE)
    try:
        yield
    finally:
        released.set()


def content(served, number=0):
    options = {"seed": number, "max_tokens": 8, "stream": number % 2 == 1}
    answer = served.ask(f"Question {number}", **options)
    if options["stream"]:
        return "".join(chunk.choices[0].delta.content or "" for chunk in answer)
    return answer.choices[0].message.content


def test_twenty_clients_each_get_their_own_answer_or_busy(served):
    expected = [content(served, number) for number in range(20)]
    assert len(set(expected)) == 20
    with ThreadPoolExecutor(20) as pool:
        with paused(served.model):
            asked = [pool.submit(content, served, number) for number in range(20)]
            wait_until(lambda: sum(each.done() for each in asked) == 20 - MAX_REQUESTS)
        busy = [each.exception() for each in asked if each.exception()]
    assert [(error.status_code, error.code) for error in busy] == [(429, "busy")] * 4
    assert busy[0].response.headers["Retry-After"] == "1"
    for each, answer in zip(asked, expected, strict=True):
        assert each.exception() or each.result() == answer


def test_refusals_do_not_wait_for_the_device(served):
    unenforceable = {"type": "json_schema", "json_schema": {"schema": {"$ref": "#/nothing"}}}
    with paused(served.model), contextlib.closing(served.send({})):
        wait_until(lambda: served.model.turns)
        for body in ({"n": 2}, {"min_p": "a"}, {"response_format": unenforceable}):
            served.refusal(body)


def test_a_slow_schema_holds_up_no_plain_request(served, monkeypatch):
    started, released, compile_recipe = threading.Event(), threading.Event(), Recipe.compile

    def slowly(*arguments):
        started.set()
        assert released.wait(PATIENCE)
        return compile_recipe(*arguments)

    monkeypatch.setattr(Recipe, "compile", slowly)
    with contextlib.closing(served.send({"tools": TOOLS[:1], "max_tokens": 1})) as slow:
        assert started.wait(PATIENCE)
        assert len(content(served)) == 8
        released.set()
        assert slow.getresponse().status == 200


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_frees_the_device_and_the_queue(served, stream):
    with paused(served.model):
        running = served.send({"stream": stream})
        wait_until(lambda: served.model.turns)
        queued = served.send({"stream": stream})
        served.wait_for_requests(2)
        queued.close()
        served.wait_for_requests(1)
        running.close()
    served.wait_for_requests(0)
    assert served.model.turns == 1
    assert served.model.steps < served.model.context_size / 4


def test_two_hundred_hang_ups_in_mid_stream_leave_nothing_behind(served):
    def memory_after(count):
        for _ in range(count):
            with contextlib.closing(served.send({"stream": True})) as connection:
                response = connection.getresponse()
                assert b'"role"' in response.readline() + response.readline()
                assert b'"content"' in response.readline()
        served.wait_for_requests(0)
        wait_until(lambda: not served.server.server_state.tasks)
        gc.collect()
        sys._clear_type_cache()  # which keeps the last few thousand names that were looked up
        return tracemalloc.get_traced_memory()[0]

    expected = content(served)
    tracemalloc.start()
    try:
        before = memory_after(10)
        growth = memory_after(200) - before
    finally:
        tracemalloc.stop()
    assert growth < 50_000  # 250 bytes for each, which is less than any request's own objects
    assert content(served) == expected


def test_a_fault_in_the_model_ends_only_that_answer(served):
    expected = content(served)
    served.model.on_step = lambda: 1 / 0
    assert served.refusal({}, status=500)["type"] == "server_error"
    with pytest.raises(openai.APIError, match="ZeroDivisionError"):
        content(served, 1)
    served.model.reset()
    assert content(served) == expected


def test_a_lost_device_gives_an_error_and_is_connected_again():
    with contextlib.ExitStack() as desk:
        ports = [desk.enter_context(board_on_a_port(bytes(byte_vocab())))]

        def connect():
            if not ports:
                raise tokmote.Error("The port is gone.")
            return tokmote.connect(ports.pop(), byte_vocab())

        with serving(StandIn(), connect=connect) as served:
            expected = content(served)
            served.model.on_step = desk.close
            with pytest.raises(openai.APIError, match="The device is lost"):
                content(served, 1)
            error = served.refusal({"stream": True}, status=503)
            assert (error["code"], "is gone" in error["message"]) == ("device_unavailable", True)
            served.model.reset()
            ports += [vocabs.QEMU, vocabs.QEMU]
            assert content(served) == expected
            served.link.device.close()  # lost while idle, which no client need notice
            assert content(served) == expected


def test_shutting_down_ends_a_stream_with_an_error():
    with serving(StandIn()) as served:
        with paused(served.model):
            stream = served.ask(stream=True)
            served.server.should_exit = True
            wait_until(lambda: served.engine._is_stopping)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)
