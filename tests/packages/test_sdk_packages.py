"""The packages, as their makers' programs pack them and as stand-ins for the SDKs build them.

No real SDK takes part. Each example is built for the host, and answers a replay on a terminal.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tomllib
import tty
import zipfile
from pathlib import Path

import pytest

from tests.support import vocabs
from tests.support.assistants import compiled
from tests.support.builds import output_of, replace_in
from tokmote.codegen.c_array import c_source
from tokmote.codegen.export import export_library
from tokmote.replay.cases import BUNDLED
from tools.packers import require_packers

ROOT = Path(__file__).parents[2]
STAND_INS = Path(__file__).with_name("stand_ins")
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


@pytest.fixture
def vocab():
    return vocabs.real(str(BUNDLED / "vocabs" / "small.json"))


@pytest.fixture
def checkout(tmp_path):
    """A copy of the repository, without what earlier builds have left in it."""
    left = (".*", "__pycache__", "build", "dist", "vocab.c", "vocab.tkv")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=shutil.ignore_patterns(*left))


@pytest.fixture
def check_replay(run_with_model):
    """Checks that a program, with a terminal for its serial port, passes a replay."""

    def check(program):
        far_end, port = os.openpty()
        tty.setraw(port)
        with contextlib.ExitStack() as stack:
            for descriptor in (far_end, port):
                stack.callback(os.close, descriptor)
            server = stack.enter_context(subprocess.Popen([program], stdin=far_end, stdout=far_end))
            stack.callback(server.kill)
            output = run_with_model(None, "replay", "small", "--on", os.ttyname(port))
        assert "21/21 passed" in output.out

    return check


def configure(project, **environment):
    command = ["cmake", "-S", project, "-B", project / "build"]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def build(project, **environment):
    configured = configure(project, **environment)
    assert (configured.returncode, configured.stderr) == (0, "")
    output_of("cmake", "--build", project / "build")
    return project / "build" / "replay_server"


def refusal(project, **environment):
    configured = configure(project, **environment)
    assert configured.returncode != 0
    return " ".join(configured.stderr.split())


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return folder


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_every_manifest_has_the_version_of_the_release(tmp_path, vocab):
    export_library(tmp_path, vocab, {}, "auto")
    with zipfile.ZipFile(tmp_path / "tokmote-arduino.zip") as archive:
        properties = archive.read("tokmote/library.properties").decode()
    assert f"version={VERSION}" in properties.splitlines()
    assert f'version: "{VERSION}"' in (ROOT / "idf_component.yml").read_text().splitlines()
    assert json.loads((ROOT / "library.json").read_text())["version"] == VERSION


def test_the_esp_idf_component_packs_and_its_example_serves_on_either_port(
    tmp_path, checkout, vocab, check_replay
):
    pack = [require_packers() / "compote", "--warnings-as-errors", "component", "pack"]
    private = {"IDF_TOOLS_PATH": str(tmp_path), "IDF_COMPONENT_CACHE_PATH": str(tmp_path / "cache")}
    output_of(*pack, "--name", "tokmote", cwd=checkout, env=os.environ | private)
    component = unpack(checkout / "dist" / f"tokmote_{VERSION}.tgz", tmp_path / "tokmote")
    assert names_in(component / "firmware") == {"core", "include", "server"}
    assert not names_in(component) & {"host", "replay", "tests"}

    stand_ins = shutil.copytree(STAND_INS, tmp_path / "stand_ins")
    project, idf = component / "examples" / "esp_idf", stand_ins / "esp_idf"
    assert "tokmote pack MODEL" in refusal(project, IDF_PATH=idf)
    (project / "vocab.tkv").write_bytes(bytes(3_080_196))
    assert "3080196 bytes, but its partition has room for 3080192" in refusal(project, IDF_PATH=idf)
    vocab.save(project / "vocab.tkv")
    check_replay(build(project, IDF_PATH=idf))

    usb = "#define CONFIG_ESP_CONSOLE_USB_SERIAL_JTAG 1\n#ifndef"
    replace_in(idf / "include" / "sdkconfig.h", "#ifndef", usb)
    program = build(project, IDF_PATH=idf)
    assert "usb_serial_jtag_read_bytes" in output_of("nm", program)
    check_replay(program)


@pytest.mark.parametrize(
    ("place", "adding", "target"),
    [
        ("components/tokmote", "", "__idf_tokmote"),
        ("main/tokmote", "add_subdirectory(tokmote)", "tokmote::tokmote"),
    ],
)
def test_in_esp_idf_an_export_is_a_component_or_a_plain_subdirectory(
    tmp_path, vocab, place, adding, target
):
    export_library(tmp_path / place, vocab, {}, "auto")
    (tmp_path / "main").mkdir(exist_ok=True)
    (tmp_path / "main" / "main.c").touch()
    (tmp_path / "main" / "CMakeLists.txt").write_text(
        f"idf_component_register(SRCS main.c)\n{adding}\n"
        f"get_target_property(sources {target} SOURCES)\n"
        'message(STATUS "${sources}")\n'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\n"
        "include($ENV{IDF_PATH}/tools/cmake/project.cmake)\n"
        "project(app)\n"
    )
    configured = configure(tmp_path, IDF_PATH=STAND_INS / "esp_idf")
    assert (configured.returncode, configured.stderr) == (0, "")
    assert f"{place}/images/vocab.c" in configured.stdout


def test_the_pico_sdk_example_serves_with_no_newline_translation(checkout, vocab, check_replay):
    project, sdk = checkout / "examples" / "pico_sdk", STAND_INS / "pico_sdk"
    assert "Set it to the Pico SDK's folder" in refusal(project, PICO_SDK_PATH="")
    assert "--c-array vocab.c" in refusal(project, PICO_SDK_PATH=sdk)
    (project / "vocab.c").write_text(c_source(vocab, "tkv_vocab"))
    check_replay(build(project, PICO_SDK_PATH=sdk))


def test_an_export_is_a_zephyr_module_on_which_the_sample_serves(tmp_path, vocab, check_replay):
    export_library(tmp_path / "tokmote", vocab, {}, "auto")
    project = tmp_path / "tokmote" / "examples" / "zephyr"
    shutil.copytree(ROOT / "examples" / "zephyr", project)
    (project / "src" / "vocab.c").write_text(c_source(vocab, "tkv_vocab"))
    check_replay(build(project, ZEPHYR_BASE=STAND_INS / "zephyr"))
    list_targets = ("cmake", "--build", project / "build", "--target", "help")
    assert "... tokmote\n" in output_of(*list_targets)

    replace_in(project / "prj.conf", "CONFIG_TOKMOTE=y", "")
    assert configure(project, ZEPHYR_BASE=STAND_INS / "zephyr").returncode == 0
    assert "... tokmote\n" not in output_of(*list_targets)


def test_an_export_replaces_its_own_zephyr_module_but_not_the_users(tmp_path, vocab):
    export_library(tmp_path, vocab, {}, "auto")
    module = tmp_path / "zephyr"
    replace_in(module / "module.yml", "name: tokmote", "name: outdated")
    export_library(tmp_path, vocab, {}, "auto")
    assert "name: tokmote" in (module / "module.yml").read_text()

    shutil.rmtree(module)
    module.mkdir()
    (module / "module.yml").write_text("name: mine")
    export_library(tmp_path, vocab, {}, "auto")
    assert {path.read_text() for path in module.iterdir()} == {"name: mine"}


def test_an_assistants_arduino_library_builds_its_sketch_which_serves(
    tmp_path, vocab, check_replay
):
    export_library(tmp_path / "export", vocab, {}, "auto", compiled(vocab=vocab))
    shutil.unpack_archive(tmp_path / "export" / "tokmote-arduino.zip", tmp_path / "libraries")
    library, out = tmp_path / "libraries" / "tokmote", tmp_path / "out"
    assert '"tokmote/tools.h"' in (library / "src" / "tokmote.h").read_text()
    out.mkdir()
    log = output_of(
        *("arduino-builder", "-compile", "-fqbn", "stand_in:host:host", "-build-path", out),
        *("-hardware", "/usr/share/arduino-builder", "-hardware", STAND_INS / "arduino"),
        *("-tools", "/usr/share/arduino-builder", "-libraries", library.parent),
        library / "examples" / "ReplayServer" / "ReplayServer.ino",
        stderr=subprocess.STDOUT,
    )
    assert "WARNING" not in log
    check_replay(out / "program")


def test_the_platformio_library_packs_and_its_example_serves(
    tmp_path, checkout, vocab, check_replay
):
    # With a `license`, PlatformIO would download a list of licences to check it against.
    assert "license" not in json.loads((checkout / "library.json").read_text())
    offline = {
        "PLATFORMIO_CORE_DIR": str(tmp_path / "core"),
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
    }
    output_of(require_packers() / "pio", "pkg", "pack", cwd=checkout, env=os.environ | offline)
    library = unpack(checkout / f"tokmote-{VERSION}.tar.gz", tmp_path / "tokmote")
    assert names_in(library) == {"LICENSE", "README.md", "examples", "firmware", "library.json"}

    # PlatformIO's builder downloads its parts, so this compiles what the manifest describes.
    rules = json.loads((library / "library.json").read_text())["build"]
    folders = [re.fullmatch(r"\+<(\w+)/>", rule)[1] for rule in rules["srcFilter"]]
    sources = [file for name in folders for file in (library / rules["srcDir"] / name).rglob("*.c")]
    sketch, core = library / "examples" / "platformio" / "src", STAND_INS / "arduino"
    (core,) = core.glob("*/*/cores/*")
    (sketch / "vocab.c").write_text(c_source(vocab, "tkv_vocab"))
    includes = [f"-I{library / rules['includeDir']}", f"-I{core}"]
    program = [*sketch.iterdir(), core / "main.cpp"]
    output_of("cc", "-Wall", "-Wextra", "-Werror", *includes, *sources, *program, cwd=tmp_path)
    check_replay(tmp_path / "a.out")
