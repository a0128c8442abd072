"""A task never starts PyTorch's download unannounced."""

from types import SimpleNamespace

import pytest

from tools import pytorch
from tools.system import ROOT


@pytest.mark.parametrize(
    ("installed", "downloads"), [([], True), (["2.4.0"], True), ([f"{pytorch.VERSION}+cpu"], False)]
)
def test_the_size_is_said_before_the_download(monkeypatch, capsys, installed, downloads):
    packages, said = [SimpleNamespace(version=version) for version in installed], []
    monkeypatch.setattr(pytorch.importlib.metadata, "distributions", lambda name: packages)
    monkeypatch.setattr(pytorch, "run", lambda *_: said.append(capsys.readouterr().err))
    pytorch.require_torch()
    assert ["3 GB" in text for text in said] == [True] * downloads


def test_the_manual_has_the_command_for_the_cpu_build_of_that_version():
    page = (ROOT / "CONTRIBUTING.md").read_text()
    assert f"pip install torch=={pytorch.VERSION} --index-url" in page
