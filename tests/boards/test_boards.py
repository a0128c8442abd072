"""Every board: its builds, its set-up, its counter and its faults."""

import contextlib
import itertools
import json
import re
import shlex
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import TEST_SOURCES, build_altered, copy_board, output_of, replace_in
from tests.support.desk import board_on_a_port
from tests.support.small_suite import write_small_suite
from tokmote.boards.board import FIRMWARE, board_names, load_board
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.rows import Row
from tokmote.device.target import Place, Target
from tokmote.support.errors import InputError, LinkError
from tokmote.toolchain.build import Link, build_firmware
from tokmote.toolchain.compilers import Compiler, Level, Toolchain, binutil
from tokmote.toolchain.elf import measure

VOCAB = vocabs.of_size(600)
COUNT_LOOP, PEEK = 0, 1
KIB = 1024

every_qemu_board = pytest.mark.parametrize(
    "name", [name for name in board_names() if load_board(name).machine]
)


def exercise(client):
    ids = client.tokenize("größer w12 🔔 ".encode() * 40).ids
    client.set_sampler({"seed": 5, "repeat_penalty": 1.2, "typical_p": 0.9})
    client.set_grammar(bytes(tokmote.Grammar.from_gbnf('root ::= [w0-9]+ | "(" root ")"', VOCAB)))
    client.prime(ids)
    row = Row.of(np.random.default_rng(5).normal(0, 1, VOCAB.size))
    return client.detokenize(ids), client.sample_dense(row, stats=True), client.sample_sparse(row)


@every_qemu_board
@pytest.mark.parametrize(
    ("place", "toolchain"),
    [
        (Place.QEMU_UART, Toolchain()),
        *((Place.QEMU, Toolchain(*choice)) for choice in itertools.product(Compiler, Level)),
    ],
    ids=str,
)
def test_each_build_gives_the_hosts_results(name, place, toolchain):
    link = Link.FAST if place == Place.QEMU else Link.UART
    elf = build_firmware(load_board(name), link, toolchain=toolchain)
    assert (b"clang version" in elf.read_bytes()) == (toolchain.compiler == Compiler.CLANG)
    with Target(place, name, firmware=elf).open(bytes(VOCAB)) as port:
        assert exercise(Client(PortChannel(port), VOCAB)) == exercise(host_client(VOCAB))


@pytest.mark.parametrize(
    ("name", "ram", "flash_start", "flash_size"),
    [
        ("stm32f405", 128 * KIB, 0x08000000, 1024 * KIB),
        ("microbit", 16 * KIB, 0, 256 * KIB),
        ("pico", 264 * KIB, 0x10000000, 2048 * KIB),
        ("hifive1", 16 * KIB, 0x20400000, 12 * 1024 * KIB),
    ],
)
def test_a_board_keeps_to_its_real_part(name, ram, flash_start, flash_size):
    board = load_board(name)
    assert measure(build_firmware(board, Link.UART)).ram <= ram
    assert board.code.address == flash_start
    assert board.images_address + board.images_size == flash_start + flash_size


@every_qemu_board
def test_a_build_for_silicon_holds_no_semihosting_trap(name):
    board = load_board(name)
    trap = re.compile(r"bkpt\s+0x00ab|slli?\s+zero,zero,0x1f")
    listings = (output_of(binutil(board, "objdump"), "-d", build_firmware(board, x)) for x in Link)
    assert [bool(trap.search(listing)) for listing in listings] == [False, True]


@pytest.mark.parametrize(("name", "sleeps"), [("stm32f405", False), ("microbit", True)])
def test_the_stm32_never_sleeps_as_its_errata_sheet_advises(name, sleeps):
    board = load_board(name)
    listing = output_of(binutil(board, "objdump"), "-d", build_firmware(board, Link.UART))
    assert bool(re.search(r"\bwf[ie]\b", listing)) == sleeps


def test_the_hifive1_sends_a_delimiter_as_it_starts():
    """Without one, QEMU 10 may never deliver its input."""
    with Target(Place.QEMU_UART, "hifive1").open(bytes(VOCAB)) as port:
        assert next(filter(None, (port.read() for _ in range(2000)))) == b"\xc0"


def test_checking_an_image_on_the_hifive1_reads_no_table_from_flash():
    board = load_board("hifive1")
    source = Path(__file__).parents[2] / "firmware" / "core" / "base" / "crc32.c"
    command = [binutil(board, "gcc"), *board.flags, "-ffreestanding", "-Os", "-S", "-o-"]
    assembly = output_of(*command, f"-I{source.parents[2] / 'include'}", source)
    assert "tkm_crc32:" in assembly
    assert "rodata" not in assembly


def quickest_way_to(name):
    return (Place.QEMU, Link.FAST) if load_board(name).machine else (Place.EMULATOR, Link.UART)


@contextlib.contextmanager
def bench(name, count_instructions=True):
    """Yields a function that asks tests/firmware/bench_main.c a question."""
    place, link = quickest_way_to(name)
    elf = build_altered(
        load_board(name),
        link,
        lambda root: shutil.copy(TEST_SOURCES / "bench_main.c", root / "runtime" / "main.c"),
    )
    with Target(place, name, firmware=elf).open(
        b"none", count_instructions=count_instructions
    ) as port:

        def ask(question, argument):
            port.write(struct.pack("<II", question, argument))
            so_far = itertools.accumulate(port.read() for _ in range(2000))
            answer = next(each for each in so_far if len(each) == 4)
            return int.from_bytes(answer, "little")

        yield ask


@every_qemu_board
def test_the_count_is_exact_to_the_instruction_even_when_the_timer_wraps(name):
    """In 30 million instructions, a 24-bit SysTick wraps from 11 to 76 times."""
    all_rounds = [*range(1, 44), 195_083, 1_310_720, 15_000_001]
    with bench(name) as ask:
        overheads = {ask(COUNT_LOOP, rounds) - 2 * rounds for rounds in all_rounds}
    assert len(overheads) == 1
    assert 0 < overheads.pop() < 20


@pytest.mark.parametrize(("count_instructions", "a_round"), [(True, 2), (False, 3)])
def test_the_pico_counts_instructions_or_else_cycles(count_instructions, a_round):
    """A round is a subtraction and a taken branch, which Arm gives one cycle and two."""
    with bench("pico", count_instructions) as ask:
        overheads = [ask(COUNT_LOOP, rounds) - a_round * rounds for rounds in (1, 43, 600_000)]
    assert 0 < overheads[0] == overheads[1] < 30
    # The meter takes off the instructions of its handler for each wrap, but not its other cycles.
    assert 0 <= overheads[2] - overheads[0] <= (0 if count_instructions else 20)


@pytest.mark.parametrize(
    ("name", "register", "value"),
    [
        ("mps2-an386", 0x40004010, 217),  # 25 MHz / 115,200
        ("mps3-an547", 0x49303010, 217),
        ("stm32f405", 0x40011008, 0x8B),  # QEMU's PLL never locks, so 8.6875 at 16 MHz
        ("microbit", 0x40002524, 0x01D7E000),  # Nordic's Baud115200
        ("hifive1", 0x10013018, 2221),  # 256 MHz / 115,200 - 1
    ],
)
def test_the_baud_divisor_suits_the_clock_that_started(name, register, value):
    with bench(name) as ask:
        assert ask(PEEK, register) == value


def with_broken_accept(name, link, statement):
    start = "tkm_status tkm_op_accept(tkm_server *server, tkm_request *request) {"
    culprit = f"__attribute__((noipa)) static void culprit(uint32_t n) {{ {statement} }}"
    return build_altered(
        load_board(name),
        link,
        lambda root: replace_in(
            root / "server" / "op_sample.c", start, f"{culprit} {start} culprit(100000);"
        ),
    )


@pytest.mark.parametrize("name", ["hifive1", "microbit", "mps3-an547", "pico"])
def test_a_fault_on_a_serial_port_names_the_function_on_every_connection(name):
    elf = with_broken_accept(name, Link.UART, "if (n) { __builtin_trap(); }")
    report = r"faulted at (0x\w+) in culprit\(\).*in tkm_op_accept\(\)"
    with board_on_a_port(bytes(VOCAB), name, elf) as url:
        with tokmote.connect(url, VOCAB) as device, pytest.raises(LinkError, match=report):
            device.accept(1)
        with pytest.raises(LinkError, match=report) as again:
            tokmote.connect(url, VOCAB)
    pc = re.search(report, str(again.value))[1]
    assert output_of(binutil(load_board(name), "addr2line"), "-fe", elf, pc).startswith("culprit")


@pytest.mark.parametrize("name", ["hifive1", "pico", "stm32f405"])
def test_running_out_of_stack_is_named(name):
    place, link = quickest_way_to(name)
    endless = "volatile uint32_t kept = n; if (n) { culprit(n - 1); } kept++;"
    target = Target(place, name, firmware=with_broken_accept(name, link, endless))
    with pytest.raises(LinkError, match="ran out of stack"), target.open(bytes(VOCAB)) as port:
        Client(PortChannel(port), VOCAB).accept(1)


@pytest.mark.parametrize(
    ("name", "link", "target", "complaint"),
    [
        ("mps2-an386", Link.UART, "qemu:mps2-an386", "for the uart link.*Use a qemu-uart: target"),
        ("hifive1", Link.FAST, "qemu-uart:hifive1", "for the fast link.*Use a qemu: target"),
        ("hifive1", Link.FAST, "qemu:microbit", "not built for microbit"),
        ("stm32f405", Link.FAST, "qemu:mps2-an386", "not built for mps2-an386"),
    ],
)
def test_firmware_for_another_link_or_board_is_named(
    tmp_path, run_tokmote, name, link, target, complaint
):
    write_small_suite(tmp_path, VOCAB, steps=1)
    elf = build_firmware(load_board(name), link)
    result = run_tokmote("replay", "suite.toml", "--on", target, "--firmware", elf, status=2)
    assert re.search(complaint, result.stderr)


def test_a_build_that_does_not_fit_says_by_how_much_and_what_to_shrink(tmp_path):
    sizes = measure(build_firmware(load_board("microbit"), Link.UART))
    sampler_size = load_board("microbit").limits.sampler_size
    more_ram = ("board.toml", f"sampler_size = {sampler_size}", "sampler_size = 8000")
    less_code = ("memory.ld", "LENGTH = 80K", "LENGTH = 16K")
    board = load_board(copy_board("microbit", tmp_path / "microbit", more_ram, less_code))
    with pytest.raises(InputError) as refusal:
        build_firmware(board, Link.UART)
    assert f"needs {sizes.ram + 8000 - sampler_size - 16 * KIB:,} bytes more" in str(refusal.value)
    assert "they take: sampler_size 8,000, scratch_size" in str(refusal.value)
    # The limits are constants in the code, so a change to one can move its size by a few bytes.
    excess = re.search(r"is ([\d,]+) bytes too large for the CODE", str(refusal.value))[1]
    assert int(excess.replace(",", "")) == pytest.approx(sizes.flash - 16 * KIB, abs=32)


def test_a_users_own_board_works_with_every_command(tmp_path, run_tokmote):
    name = 'my "größer", $board\\'
    folder = copy_board("stm32f405", tmp_path / name, ("board.toml", "top_k = 256", "top_k = 50"))
    write_small_suite(tmp_path, VOCAB, steps=1)

    def report(*arguments):
        return json.loads(run_tokmote(*arguments, "--json").stdout)

    assert report("boards", folder)[name]["limits"]["top_k"] == 50
    assert "arm-none-eabi-gcc" in report("doctor", "--board", name)
    assert report("size", "--board", name)["server"]["stack"] > 0
    assert report("tokenize", "a", "--vocab", "vocab.tkv", "--on", f"qemu:{name}")["ids"] == [97]
    assert (
        "openocd" in run_tokmote("flash", "--board", name, "--vocab=vocab.tkv", "--dry-run").stdout
    )
    run_tokmote("replay", "suite.toml", "--on", f"qemu:{folder}", "--report", "report.md")
    elf = tmp_path / report("build", "--board", name)["elf"]
    with board_on_a_port(bytes(VOCAB), folder, elf) as url:
        found = report("boards", "--on", url)
    assert (found["board"], found["limits"]["top_k"]) == (name, 50)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (("board.toml", "clock_hz", "clock"), "no key 'clock'. Did you mean 'clock_hz'"),
        (("board.toml", "uart_irq = 3\n", ""), "uart_irq: this key is missing"),
        (("board.toml", "frame_size = 512", "frame_size = 64"), "limits.frame_size: 64 will not"),
        (("board.toml", "top_k = 64", "top_k = 999"), "scratch_size must hold"),
        (("board.toml", "has_fpu", 'kernel = "portible"\nhas_fpu'), "Did you mean 'portable'"),
        (("board.toml", "[limits]", "[limits"), "not valid TOML"),
        (("memory.ld", "LENGTH = 12160K", "LENGTH = 12M - 128K"), "no IMAGES region in plain"),
        (("memory.ld", "LENGTH = 128K", "LENGTH = 129K"), "CODE and IMAGES overlap"),
    ],
)
def test_a_mistake_in_a_boards_description_is_named(tmp_path, change, complaint):
    with pytest.raises(InputError, match=complaint):
        load_board(copy_board("hifive1", tmp_path / "mine", change))


def test_a_description_saved_on_windows_reads_the_same(tmp_path):
    folder = copy_board("hifive1", tmp_path / "hifive1")
    for file in (folder / "board.toml", folder / "memory.ld"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert vars(load_board(folder)) == vars(load_board("hifive1")) | {"folder": folder}


def test_doctor_says_how_to_get_what_is_missing(run_tokmote, monkeypatch, tmp_path):
    assert "MISSING" not in run_tokmote("doctor").stdout
    monkeypatch.setenv("PATH", str(tmp_path))
    advice = run_tokmote("doctor", "--board", "hifive1", status=3).stdout
    assert "apt install gcc-riscv64-unknown-elf" in advice
    assert "apt install qemu-system-misc" in advice
    assert "arm" not in advice


def test_the_porting_guide_works_as_written(tmp_path, run_tokmote):
    guide = (FIRMWARE.parent / "docs" / "porting.md").read_text()
    (tmp_path / "lm3s6965").mkdir()
    for name, text in re.findall(r"(?s)`(lm3s6965/[\w.]+)`:\n\n```\w+\n(.*?)```", guide):
        (tmp_path / name).write_text(text)
    write_small_suite(tmp_path, vocabs.toy(), steps=3)
    commands = re.search(r"(?s)```sh\n(.*?)```", guide)[1].splitlines()
    _, ids, replayed, _ = (run_tokmote(*shlex.split(line)[1:]).stdout for line in commands)
    assert bytes(map(int, ids.split())) == b"open the vent"
    assert "3/3 passed" in replayed
