"""The C matcher itself, within chosen limits, over a vocabulary whose first ids are the bytes."""

import collections

from tests.support.core import OpenVocab, ffi, lib, work_area
from tokmote.grammar.sizing import sizing_of


class Matcher:
    """A limit that is not given is the one that the grammar reports."""

    def __init__(self, grammar, vocab, nesting=None, alternatives=None):
        self.end, image = vocab.end_tokens[0], bytes(grammar)
        sizing = sizing_of(image) if None in (nesting, alternatives) else None
        limits = nesting or sizing.nesting, alternatives or sizing.alternatives
        self._vocab, self._image = OpenVocab(vocab), ffi.new("char[]", image)
        self._grammar, self._matcher = ffi.new("tkm_grammar *"), ffi.new("tkm_matcher *")
        opened = lib.tkm_grammar_open(self._grammar, self._vocab.pointer, self._image, len(image))
        assert opened == lib.TKM_OK
        size = 16 * limits[0] + 40 * limits[1] + 4 * self._grammar.lookback
        self._work, self._ids = work_area(size), ffi.new("tkm_token[]", vocab.size)
        self.status = lib.tkm_matcher_init(self._matcher, self._grammar, *limits, self._work, size)
        self._memory = ffi.buffer(self._matcher), ffi.buffer(self._work)
        self.start = self.save()

    def save(self):
        return [buffer[:] for buffer in self._memory]

    def restore(self, saved):
        for buffer, data in zip(self._memory, saved, strict=True):
            buffer[:] = data

    def first_refusal(self, text):
        """From the start: the index and status of the first byte, or the end, that is not taken."""
        self.restore(self.start)
        for index, token in enumerate([*text.encode(), self.end]):
            if (status := lib.tkm_matcher_accept(self._matcher, token)) != lib.TKM_OK:
                return index, status
        return None

    def accepts(self, text):
        refusal = self.first_refusal(text)
        assert refusal is None or refusal[1] == lib.TKM_ERR_FORBIDDEN
        return refusal is None

    def allowed(self):
        count = ffi.new("size_t *")
        status = lib.tkm_matcher_allowed(self._matcher, self._ids, len(self._ids), 0, count)
        assert status == lib.TKM_OK
        return list(self._ids[0 : count[0]])

    def dead_ends(self, prefix="", limit=20_000):
        """Visits every state that follows `prefix`. Returns a text for each that cannot finish."""
        assert self.first_refusal(prefix) in (None, (len(prefix), lib.TKM_ERR_FORBIDDEN))
        texts = {lib.tkm_matcher_digest(self._matcher): list(prefix.encode())}
        pending, finishing = [(*texts, self.save())], []
        sources = collections.defaultdict(list)
        for digest, saved in pending:
            assert len(pending) < limit
            self.restore(saved)
            finishing += [digest] if lib.tkm_matcher_is_complete(self._matcher) else []
            for token in self.allowed():
                self.restore(saved)
                assert lib.tkm_matcher_accept(self._matcher, token) == lib.TKM_OK
                sources[after := lib.tkm_matcher_digest(self._matcher)].append(digest)
                if after not in texts:
                    texts[after] = [*texts[digest], token]
                    pending.append((after, self.save()))
        for digest in finishing:
            if texts.pop(digest, None) is not None:
                finishing += sources[digest]
        return list(texts.values())
