"""Moves a suite to the image that a board holds, if that is another packing of its vocabulary.

A model's folder, its name on the Hub and its tokenizer's file give images with the same tokens,
but with other checksums, because only some of them name BOS and the end tokens. A board cannot
send its image, and the host reference needs those very bytes. So the host packs the vocabulary by
each route until it has the board's checksum. A compact image is no further route: it has the
checksum of the ordinary one, and gives the same replies.
"""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tokmote.device.reference import host_client
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import Greeting
from tokmote.replay.cases import Case, Suite, compile_grammar, locating_errors, sampler_options
from tokmote.replay.compare import against_expected
from tokmote.replay.play import play_on_host
from tokmote.replay.suite import CaseSpec
from tokmote.sources.resolver import resolve, resolve_in_suite
from tokmote.sources.samples import HubSample
from tokmote.support.errors import Error
from tokmote.vocab.model_folder import TOKENIZER_FILES
from tokmote.vocab.pack import pack_path
from tokmote.vocab.vocab import Vocab, contents_of

_PROBED_PIECES = 20_000  # joined in pairs, they show whether two images merge in the same order

_log = logging.getLogger(__name__)


def _routes_from(path: Path) -> list[Path]:
    """Return `path`, and the tokenizer files in that folder or else the folder of that file."""
    if path.is_dir():
        return [path, *filter(Path.is_file, (path / name for name in TOKENIZER_FILES))]
    return _routes_from(path.parent) if path.name in TOKENIZER_FILES else [path]


def _routes(name: str, suite: Path) -> Iterator[Path]:
    """Yield what a model could have been packed from. The Hub is asked last, for a sample."""
    with contextlib.suppress(Error):  # a source that is not on this machine
        model = resolve_in_suite(name, suite)
        yield from _routes_from(model.tokenizer_path())
        if isinstance(model, HubSample):
            yield resolve(model.origin).tokenizer_path()


def _packings(path: Path) -> Iterator[Vocab]:
    for legacy in (False, True):
        with contextlib.suppress(Error):
            yield pack_path(path, legacy=legacy).vocab


def find_packing(name: str, suite: Path, greeting: Greeting) -> Vocab | None:
    """Return the image that the board holds, if some route from the model `name` gives it."""
    packings = (vocab for path in _routes(name, suite) for vocab in _packings(path))
    return next((vocab for vocab in packings if vocab.checksum == greeting.vocab_checksum), None)


def _have_the_same_tokens(suite: Suite, held: Vocab) -> bool:
    """Return whether each id has the same text, and the prompts and a long text the same ids."""
    pieces = contents_of(suite.vocab).pieces
    if pieces != contents_of(held).pieces:
        return False
    sampled = pieces[:: len(pieces) // _PROBED_PIECES + 1]
    text = b" ".join(map(bytes.__add__, sampled, reversed(sampled)))
    texts = [text.decode("ascii", errors="ignore").encode()]
    texts += filter(None, (case.spec.prompt for case in suite.cases))
    own, other = host_client(suite.vocab), host_client(held)
    return all(own.tokenize(text) == other.tokenize(text) for text in texts)


def _with_own_defaults(spec: CaseSpec, own: Vocab, held: Vocab) -> CaseSpec:
    """Return the case with the sampler defaults of the suite's image, and none of the board's."""
    cleared = {name: OPTIONS[name].default for name in contents_of(held).sampler_defaults}
    sampler = cleared | contents_of(own).sampler_defaults | spec.sampler
    if spec.turns or not spec.steps or sampler == spec.sampler:
        return spec
    return spec.model_copy(update={"sampler": sampler})


def _moved(suite: Suite, case: Case, held: Vocab) -> Case:
    spec = _with_own_defaults(case.spec, suite.vocab, held)
    with locating_errors(suite.path, spec):
        moved = replace(
            case,
            spec=spec,
            sampler=sampler_options(spec),
            grammar=compile_grammar(spec, suite.path.parent, held),
            assistant=case.assistant and case.assistant.for_vocab(held),
        )
        fails = any(against_expected(spec, play_on_host(held, moved)))
        if not fails or any(against_expected(case.spec, play_on_host(suite.vocab, case))):
            return moved
    _log.warning(
        "%s, case '%s': its expect_ keys depend on BOS or end tokens that the board's image gives "
        "otherwise. It is only compared with the host reference.",
        *(suite.name, spec.name),
    )
    return replace(moved, spec=spec.without_expectations())


def on_held_vocab(suite: Suite, greeting: Greeting, named: Vocab | None) -> Suite | None:
    """Return the suite for the board's image, or None if that is another vocabulary.

    `named` is the image that the user says that the board holds.
    """
    if greeting.vocab_size != suite.vocab.size:
        return None
    held = named
    if held is None or held.checksum != greeting.vocab_checksum:
        held = find_packing(suite.spec.packed_from or suite.spec.vocab, suite.path, greeting)
    if held is None or not _have_the_same_tokens(suite, held):
        return None
    _log.info("%s: the board's image %08x has the same tokens", suite.name, held.checksum)
    cases = [_moved(suite, case, held) for case in suite.cases]
    return replace(suite, vocab=held, cases=cases)
