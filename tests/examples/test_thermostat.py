"""examples/thermostat: the exported assistant under QEMU, with scripted stand-in logits."""

import shutil
import subprocess

from tests.support.builds import output_of
from tokmote.support.files import packaged

EXAMPLES = packaged("examples")

TRANSCRIPT = """\
> make it 21.5 degrees
[target, in tenths of a degree: 215]
Done.
> how damp is the kitchen?
[sensor: 1]
The kitchen is at 48%.
> tell me a joke
Sorry?
"""


def test_the_glue_is_at_most_25_lines():
    glue = (EXAMPLES / "thermostat" / "main.c").read_text().partition("/* The glue. */")[2]
    assert "int main" in glue
    assert len(glue.strip().splitlines()) <= 25


def test_sentences_reach_handlers_and_a_result_is_answered(tmp_path, run_tokmote):
    shutil.copytree(EXAMPLES / "thermostat", tmp_path, dirs_exist_ok=True)
    run_tokmote("build", "--export", "tokmote", "--assistant", "assistant.toml")
    parts = (tmp_path / "tokmote/include/tokmote/internal/call_parts.h").read_text()
    assert "#define TOKMOTE_CALL_PARTS 1\n" in parts  # only doubles
    make = ["make", "-s", f"RUNTIME={EXAMPLES / 'replay_server'}", "run"]
    assert output_of(*make, cwd=tmp_path, stdin=subprocess.DEVNULL, timeout=300) == TRANSCRIPT


def test_an_assistant_goes_with_an_export_and_with_no_other_vocabulary(run_tokmote):
    file = EXAMPLES / "thermostat" / "assistant.toml"
    assert "Add --export" in run_tokmote("build", "--assistant", file, status=2).stderr
    both = ("--assistant", file, "--vocab", "llama-spm")
    assert "Leave --vocab out" in run_tokmote("build", "--export", "x", *both, status=2).stderr
