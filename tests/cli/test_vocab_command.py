"""What `tokmote pack` prints and writes."""

import json
import subprocess

import pytest

from tests.support.vocab_files import bpe_keys, byte_level_tokenizer, write_gguf
from tokmote.boards.board import board_names
from tokmote.support.programs import host_compiler

DUMP = """
#include <stdint.h>
#include <stdio.h>
extern const uint32_t tkv_9_x_y[];
extern const size_t tkv_9_x_y_size;
int main(void) { return fwrite(tkv_9_x_y, 1, tkv_9_x_y_size, stdout) == 0; }
"""


def test_the_report(tmp_path, run_tokmote):
    sampling = {"general.sampling.temp": 0.6, "general.sampling.mirostat": 2}
    write_gguf(tmp_path / "m-0.5B.gguf", bpe_keys() | sampling)
    result = run_tokmote("pack", "m-0.5B.gguf")
    assert "Packing 261 tokens" in result.stderr
    for line in ("m-0.5B.tkv: 261 tokens", "  TEXT", "Fits: ", "temp 0.6", "Differs: The model"):
        assert line in result.stdout
    report = json.loads(run_tokmote("pack", "m-0.5B.gguf", "--json").stdout)
    size = (tmp_path / "m-0.5B.tkv").stat().st_size
    assert size - 300 < sum(report["sections"].values()) < size == report["bytes"]
    assert [name for name, board in report["boards"].items() if board["fits"]] == board_names()
    assert report["user_defined"] == {"260": "<user>"}


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_c_array_holds_the_image_whatever_the_file_is_called(tmp_path, run_tokmote, language):
    write_gguf(tmp_path / "m.gguf", bpe_keys())
    array = '9 "x";\n#y*.c'
    run_tokmote("pack", "m.gguf", "--c-array", array)
    (tmp_path / "dump.c").write_text(DUMP)
    strict = "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    subprocess.check_call(
        [*host_compiler(), *strict, "-x", language, "-c", array, "-o", "a.o"], cwd=tmp_path
    )
    subprocess.check_call([*host_compiler(), "dump.c", "a.o", "-o", "dump"], cwd=tmp_path)
    assert subprocess.check_output([tmp_path / "dump"]) == (tmp_path / "m.tkv").read_bytes()


def test_a_folder_names_its_image_and_is_never_overwritten(tmp_path, run_tokmote):
    (tmp_path / "Qwen2.5").mkdir()
    byte_level_tokenizer().save(str(tmp_path / "Qwen2.5/tokenizer.json"))
    assert run_tokmote("pack", "Qwen2.5/").stdout.startswith("Qwen2.5.tkv: ")
    refused = run_tokmote("pack", "Qwen2.5", "--c-array", "Qwen2.5/tokenizer.json", status=2)
    assert "would overwrite" in refused.stderr
