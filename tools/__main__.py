"""`python3 -m tools TASK` runs an invoke task, after setting up what invoke itself needs."""

import os
import sys

from tools import environment
from tools.system import give_up

_OLDEST_PYTHON = (3, 11)

if sys.version_info < _OLDEST_PYTHON:
    give_up("tokmote needs Python 3.11 or later. Name one, as in `make PYTHON=python3.11 ...`.")
if os.name != "posix":
    give_up("The make targets need Linux, macOS or WSL. Here, run `pip install .` and use tokmote.")
environment.create()
environment.require_extra("tasks")
python = str(environment.PYTHON)
os.execv(python, [python, "-m", "invoke", "--search-root", "tools", *sys.argv[1:]])
