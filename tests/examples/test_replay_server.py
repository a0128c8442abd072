"""examples/replay_server: the public server in a program that is no board of ours."""

import shlex
import shutil
import socket
import subprocess

from tests.support.builds import output_of
from tokmote.replay.cases import BUNDLED
from tokmote.support.files import packaged

EXAMPLE = packaged("examples") / "replay_server"


def test_the_program_is_under_40_lines():
    assert len((EXAMPLE / "main.c").read_text().splitlines()) < 40


def test_it_passes_the_small_suite_on_rv32imc(tmp_path, run_tokmote):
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
        finally:
            qemu.kill()
    assert "21/21 passed" in replay.stdout
