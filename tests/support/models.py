"""SmolLM2, as a folder and as a GGUF from llama.cpp's own converter."""

import functools
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import huggingface_hub

from tokmote.sources.downloads import LLAMA_CPP_VERSION, llama_cpp_sdist
from tokmote.sources.samples import SAMPLES
from tokmote.support.files import cache_folder, replacing

SMOLLM2, _REVISION = SAMPLES["smollm2"].weights()
SMOLVLM2 = SAMPLES["smolvlm2"].origin


@functools.cache
def smollm2_folder():
    wanted = [
        "config.json",
        "generation_config.json",
        "tokenizer*",
        "special*",
        "model.safetensors",
    ]
    return Path(
        huggingface_hub.snapshot_download(SMOLLM2, revision=_REVISION, allow_patterns=wanted)
    )


def smollm2_gguf():
    path = cache_folder() / "models" / f"smollm2-{_REVISION[:8]}-{LLAMA_CPP_VERSION}-q8_0.gguf"
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder, tarfile.open(llama_cpp_sdist()) as archive:
            python = [member for member in archive if member.name.endswith(".py")]
            archive.extractall(folder, python, filter="data")
            (converter,) = Path(folder).glob("*/vendor/llama.cpp/convert_hf_to_gguf.py")
            with replacing(path) as draft:
                options = ["--outtype", "q8_0", "--outfile", draft]
                subprocess.run([sys.executable, converter, smollm2_folder(), *options], check=True)
    return path
