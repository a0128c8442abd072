"""Builds llama-cpp-python once for each machine, and installs it."""

import importlib.metadata
import os
import tempfile
from pathlib import Path

from tokmote.sources.downloads import LLAMA_CPP_VERSION, llama_cpp_sdist
from tokmote.support.files import cache_folder, read_bytes, write_bytes
from tools.environment import pip
from tools.system import announce, require_programs

# A portable build has no fused multiply-add, so its results do not depend on the processor.
_CMAKE_ARGS = "-DGGML_NATIVE=OFF -DLLAVA_BUILD=OFF"


def _wheel() -> Path:
    folder = cache_folder() / "wheels"
    pattern = f"llama_cpp_python-{LLAMA_CPP_VERSION}-*.whl"
    if not any(folder.glob(pattern)):
        require_programs("c++")
        source = llama_cpp_sdist()
        announce("Building llama.cpp, the second reference. This takes about 7 minutes, once.")
        os.environ["CMAKE_ARGS"] = _CMAKE_ARGS
        with tempfile.TemporaryDirectory() as scratch:
            pip("wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", scratch, source)
            (built,) = Path(scratch).glob(pattern)
            write_bytes(folder / built.name, read_bytes(built))
    return next(folder.glob(pattern))


def require_llama_cpp() -> None:
    installed = importlib.metadata.distributions(name="llama-cpp-python")
    if LLAMA_CPP_VERSION not in [package.version for package in installed]:
        pip("install", _wheel())
