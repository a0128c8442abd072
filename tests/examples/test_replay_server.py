"""examples/replay_server: the public server in a program that is no board of ours."""

import shlex
import shutil
import socket
import subprocess

from tests.support import vocabs
from tests.support.assistants import DIM, StandIn, compiled
from tests.support.builds import output_of
from tokmote.assistant.cases import Call
from tokmote.assistant.session import open_session
from tokmote.replay.cases import BUNDLED
from tokmote.support.files import packaged

EXAMPLE = packaged("examples") / "replay_server"


def test_the_program_is_under_40_lines():
    assert len((EXAMPLE / "main.c").read_text().splitlines()) < 40


def assistant_reply(target):
    assistant = compiled(vocab=vocabs.real(str(BUNDLED / "vocabs" / "small.json")))
    model = StandIn(assistant.vocab)
    model.will_say(assistant.script.answer([Call(*DIM)]))
    with open_session(target, assistant, model) as session:
        return session.ask("dim the hall")


def test_it_passes_the_small_suite_and_runs_an_assistant_on_rv32imc(tmp_path, run_tokmote):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    run_tokmote("build", "--export", "tokmote", "--vocab", BUNDLED / "vocabs" / "small.json")
    output_of("make", cwd=tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor, port = listener.fileno(), listener.getsockname()[1]
        # QEMU is started here with the Makefile's own command, so that it can be stopped by its id.
        show = ["make", "--dry-run", "--no-print-directory"]
        recipe = output_of(*show, "run", f"SOCKET=fd={descriptor}", cwd=tmp_path)
        command = shlex.split(recipe.replace("\\\n", ""))
        qemu = subprocess.Popen(command, cwd=tmp_path, pass_fds=[descriptor])
    with qemu:
        try:
            replay = run_tokmote("replay", "small", "--on", f"socket://127.0.0.1:{port}")
            replies = [assistant_reply(where) for where in (f"socket://127.0.0.1:{port}", "host")]
        finally:
            qemu.kill()
    assert "21/21 passed" in replay.stdout
    assert replies[0] == replies[1]
    assert replies[0].calls == (DIM,)
