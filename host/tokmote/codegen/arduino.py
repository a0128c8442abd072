"""Packs an export as a library that Arduino installs.

Arduino compiles only a library's `src` folder, searches only that for headers, and finds a library
by a header at the top of it. So it cannot use an export's own layout.
"""

import io
import re
import zipfile
from collections.abc import Mapping

from tokmote.codegen.render import render
from tokmote.support.files import packaged, read_text

ARCHIVE = "tokmote-arduino.zip"

_SKETCH = "ReplayServer/ReplayServer.ino"
_FASTEST = 1  # every export pays for this, and a vocabulary's array can take many megabytes
_UNIX = 3  # how a ZIP file marks a Unix mode; on Windows, zipfile would mark it as MS-DOS
_READABLE_FILE = 0o100644 << 16


def _library_files(c_files: Mapping[str, str]) -> dict[str, str]:
    sources = {
        f"src/{name.removeprefix('include/')}": text
        for name, text in c_files.items()
        if name.startswith(("include/", "core/", "server/", "images/"))
    }
    public = [name for name in sources if re.fullmatch(r"src/tokmote/\w+\.h", name)]
    (version,) = re.findall(r'TKM_VERSION_STRING "(.+)"', sources["src/tokmote/version.h"])
    return sources | {
        "src/tokmote.h": render("tokmote.h", headers=[n.removeprefix("src/") for n in public]),
        "library.properties": render("library.properties", version=version),
        "LICENSE": read_text(packaged("LICENSE")),
        f"examples/{_SKETCH}": read_text(packaged("examples") / "arduino" / _SKETCH),
    }


def arduino_archive(c_files: Mapping[str, str]) -> bytes:
    """Returns the ZIP file for an export's C files. The same files give the same bytes."""
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        for name, text in _library_files(c_files).items():
            entry = zipfile.ZipInfo(f"tokmote/{name}")
            entry.create_system, entry.external_attr = _UNIX, _READABLE_FILE
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED, _FASTEST)
    return contents.getvalue()
