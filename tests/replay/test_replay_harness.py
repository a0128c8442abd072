"""The harness fails when it should, and says where."""

import json
import re
import shutil

import pytest

from tests.support import vocabs
from tests.support.builds import replace_in
from tests.support.desk import board_on_a_port
from tests.support.vocabs import QEMU, QEMU_UART
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.toolchain.build import Link, build_firmware

BOARD = load_board("mps2-an386")

SMALL_SUITE = """
version = 1
vocab = "{vocab}"
count = "steps"

[[case]]
name = "two letters"
text = "hi"
steps = 3
grammar = 'root ::= "ok"'
{more}
"""


@pytest.fixture
def write_suite(tmp_path):
    def write(name, vocab, more=""):
        vocab.save(tmp_path / f"{name}.tkv")
        (tmp_path / f"{name}.toml").write_text(SMALL_SUITE.format(vocab=f"{name}.tkv", more=more))
        return f"{name}.toml"

    return write


def test_firmware_that_drops_an_accept_is_caught(tmp_path, run_tokmote):
    root = shutil.copytree(FIRMWARE, tmp_path / "firmware")
    source = root / "server" / "op_sample.c"
    start = "tkm_status tkm_op_accept(tkm_server *server, tkm_request *request) {"
    assert start in source.read_text()
    drop = "static int calls; if (++calls == 3) { return TKM_OK; }"
    source.write_text(source.read_text().replace(start, start + drop))
    elf = build_firmware(BOARD, Link.UART, root=root)
    out = run_tokmote("replay", "qwen3", "--on", QEMU_UART, "--firmware", elf, status=1).stdout
    assert "MISMATCH in suite 'qwen3', case 'greedy', step 3: the reply to SAMPLER_ACCEPT" in out
    device, reference = re.search(r"state digest +(0x\w{8}) +(0x\w{8})", out).groups()
    assert device != reference
    assert "14/16 passed, 2 failed" in out


def test_a_grammar_too_new_for_the_firmware_is_named_and_is_no_mismatch(
    tmp_path, write_suite, run_tokmote
):
    root = shutil.copytree(FIRMWARE, tmp_path / "firmware")
    start = "tkm_status tkm_op_set_grammar(tkm_server *server, tkm_request *request) {"
    replace_in(root / "server" / "op_setup.c", start, f"{start} return TKM_ERR_VERSION;")
    elf = build_firmware(BOARD, Link.FAST, root=root)
    suite = write_suite("new", vocabs.toy())
    out = run_tokmote("replay", suite, "--on", QEMU, "--firmware", elf, status=2).stdout
    assert "NOT RUN case 'two letters': The grammar image is newer than the firmware" in out


@pytest.mark.parametrize(("suite", "case"), [("long", "*"), ("sampler", "*round twice")])
def test_firmware_with_fused_multiply_add_is_caught(tmp_path, run_tokmote, suite, case):
    root = shutil.copytree(FIRMWARE, tmp_path / "firmware")
    replace_in(root / "core/base/maths.h", '__asm__("" : "+" TKM_FLOAT_REGISTER(product));', "")
    elf = build_firmware(BOARD, Link.FAST, ["-ffp-contract=fast"], root=root)
    options = ["--case", case, "--on", QEMU, "--firmware", elf]
    out = run_tokmote("replay", suite, *options, status=1).stdout
    assert re.search(
        rf"MISMATCH in suite '{suite}', case '[\w ]+', step \d+: the reply to SAMPLE", out
    )
    bits = r"\S+ \((0x\w{8})\)"
    device, reference, ulps = re.search(rf"[\w.]+ +{bits} +{bits} +(\d+) ULP", out).groups()
    assert abs(int(device, 16) - int(reference, 16)) == int(ulps) > 0


@pytest.mark.parametrize(
    ("expectation", "step", "field", "values", "passed"),
    [
        ("expect_ids = [104, 106]", 0, "ids[1]", ["105", "106"], 0),
        ("expect_tokens = [111, 108, 256]", 2, "token", ["107", "108"], 1),
        ("expect_text = 'no'", 3, "text", ["'ok'", "'no'"], 2),
    ],
)
def test_stored_expectations_are_checked(
    run_tokmote, write_suite, expectation, step, field, values, passed
):
    suite = write_suite("mine", vocabs.toy(), expectation)
    report = json.loads(run_tokmote("replay", suite, "--on", "host", "--json", status=1).stdout)
    failure = report["suites"][0]["cases"][0]["failure"]
    assert (report["passed"], report["failed"], failure["step"]) == (passed, 3 - passed, step)
    assert failure["differences"] == [{"field": field, "values": values, "ulps": None}]


def test_a_port_runs_the_suites_of_its_vocabulary_and_lists_the_rest(run_tokmote, write_suite):
    suites = write_suite("here", vocabs.toy()), write_suite("elsewhere", vocabs.of_size(300))
    with board_on_a_port(bytes(vocabs.toy())) as url:
        sparse = run_tokmote("replay", *suites, "--on", url)
        dense = run_tokmote("replay", *suites, "--on", url, "--dense")
        nothing = run_tokmote("replay", suites[1], "--on", url, status=2)
    assert "NOT RUN elsewhere" in sparse.stdout
    assert "3/6 passed, 3 not run" in sparse.stdout
    assert "dense" not in sparse.stderr
    assert dense.stderr.index("minutes at 115200 baud") < dense.stderr.index("here: dense pass")
    assert "No case ran" in nothing.stderr


def test_a_damaged_image_on_the_board_is_named(run_tokmote, write_suite):
    with board_on_a_port(bytes(vocabs.toy())[:-100]) as url:
        result = run_tokmote("replay", write_suite("mine", vocabs.toy()), "--on", url, status=2)
    assert "damaged or half-written vocabulary image" in result.stderr


def test_the_report_keeps_a_users_text_as_text(tmp_path, run_tokmote, write_suite):
    suite = tmp_path / write_suite("mine", vocabs.toy())
    suite.write_text('title = "a | <b>"' + suite.read_text())
    run_tokmote("replay", suite, "--report", "out.md")
    report = (tmp_path / "out.md").read_text()
    assert r"| mine | a \| \<b\> | 3/3 steps of 1 cases |" in report
    assert re.search(
        r"\| text \| data \| bss \|.*\n.*\n\| qemu-uart:mps2-an386 \| [\d,]+ \|", report
    )
