"""The commands work in a Python that lacks what Windows lacks, and where there is no compiler."""

import os
import subprocess
import sys

import pytest

from tests.support import vocabs
from tests.support.small_suite import write_small_suite
from tokmote.support.files import packaged

LAUNCHER = """
import os, select, signal, socket, sys

for name in "fcntl grp pty pwd resource syslog termios tty ziglang".split():
    sys.modules[name] = None
import platformdirs, subprocess, tempfile  # these have their own code for Windows

for module, names in (
    (os, "O_NONBLOCK chown fchmod fchown fork getegid geteuid getpgid getuid killpg mkfifo setsid"),
    (select, "epoll poll"),
    (signal, "SIGALRM SIGCHLD SIGHUP SIGPIPE SIGQUIT alarm"),
    (socket, "AF_UNIX"),
):
    for name in names.split():
        delattr(module, name)
import selectors
selectors.DefaultSelector = selectors.SelectSelector

def refuse_posix_only(event, arguments):
    assert event != "subprocess.Popen" or not str(arguments[0]).endswith("/sh")
sys.addaudithook(refuse_posix_only)

from tokmote.cli.main import main
main()
"""


@pytest.fixture
def run(tmp_path):
    write_small_suite(tmp_path, vocabs.toy(), steps=3)

    def run(*arguments, status=0, **variables):
        command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
        environment = os.environ | variables
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def test_pack_grammar_and_the_export_need_no_compiler(tmp_path, run):
    bare = {"PATH": "", "CC": "", "TOKMOTE_CACHE": str(tmp_path / "cache")}
    run("pack", packaged("replay") / "vocabs" / "small.json", "--c-array", "small.c", **bare)
    tools = packaged("replay") / "tools" / "home.json"
    run("grammar", tools, "--vocab", "small.tkv", "--format", "json", "-o", "tools.tkg", **bare)
    run("build", "--export", "lib", "--vocab", "small.tkv", "--grammar", "tools.tkg", **bare)
    assert "tokmote_grammar_tools" in (tmp_path / "lib/include/tokmote/images.h").read_text()

    assistant = packaged("examples") / "tiny_assistant" / "assistant.toml"
    refusal = run("build", "--export", "more", "--assistant", assistant, status=3, **bare)
    assert "'cc' extra" in refusal
    assert not (tmp_path / "more").exists()


def test_the_fast_link_names_the_uart_which_replay_takes_by_default(run):
    refusal = run("replay", "suite.toml", "--on", "qemu:hifive1", status=2)
    assert "Use qemu-uart:hifive1" in refusal
    assert "3/3 passed" in run("replay", "suite.toml")
