"""What the library says of its own release and statuses."""

import tomllib

import pytest

from tests.support.builds import output_of
from tests.support.core import ffi, lib
from tokmote.boards.board import FIRMWARE
from tokmote.support.programs import host_compiler


def test_the_version_header_has_the_packages_version():
    version = tomllib.loads((FIRMWARE.parent / "pyproject.toml").read_text())["project"]["version"]
    major, minor, patch = map(int, version.split("."))
    uses = "TKM_VERSION_STRING TKM_VERSION_MAJOR TKM_VERSION_MINOR TKM_VERSION_PATCH"
    source = f"#if TKM_VERSION == {major * 10_000 + minor * 100 + patch}\n"
    header = FIRMWARE / "include/tokmote/version.h"
    expanded = output_of(
        *host_compiler(), "-E", "-P", "-include", header, "-", input=f"{source}{uses}\n#endif"
    )
    assert expanded.split() == [f'"{version}"', *version.split(".")]


@pytest.mark.parametrize(
    ("status", "name"),
    [(0, b"TKM_OK"), (17, b"TKM_ERR_SPACE"), (35, b"TKM_ERR_FAULT"), (15, b"unknown status")],
)
def test_a_status_is_named_as_the_header_spells_it(status, name):
    assert ffi.string(lib.tkm_status_name(status)) == name
