"""A sampler and its rows, through the C interface."""

from tests.support.core import ffi, lib, work_area
from tokmote.formats.limits import row_work_size


class CSampler:
    def __init__(self, size, **options):
        config = ffi.new("tkm_sampler_config *", lib.tkm_sampler_defaults(ffi.NULL))
        for name, value in options.items():
            setattr(config, name, value)
        self.pointer, self._work = ffi.new("tkm_sampler *"), work_area(512)
        assert lib.tkm_sampler_init(self.pointer, config, size, self._work, 512) == lib.TKM_OK
        self.row, self.choice = ffi.new("tkm_row *"), ffi.new("tkm_choice *")
        self.row_size = row_work_size(config.top_k, 32 if config.top_k else 0)
        self._row_work = work_area(self.row_size + 4)
        self.passes = 0

    @property
    def digest(self):
        return lib.tkm_sampler_digest(self.pointer)

    def begin(self, skipped_words=0, size=None):
        self.passes, options = 0, ffi.new("tkm_row_options *")
        work = self._row_work + skipped_words
        return lib.tkm_row_begin(self.row, self.pointer, options, work, size or self.row_size)

    def take_pass(self, logits, chunk=None):
        """Feeds a float32 row, and returns the status of finishing it."""
        self.passes += 1
        pointer, chunk = ffi.from_buffer("float[]", logits), chunk or len(logits)
        for first in range(0, len(logits), chunk):
            lib.tkm_row_feed(self.row, pointer + first, first, min(chunk, len(logits) - first))
        return lib.tkm_row_finish(self.row, self.choice)

    def sample(self, logits, chunk=None, skipped_words=0):
        assert self.begin(skipped_words) == lib.TKM_OK
        while (status := self.take_pass(logits, chunk)) == lib.TKM_NEED_AGAIN:
            assert self.passes < lib.TKM_MAX_PASSES
        assert status == lib.TKM_OK
        return self.choice.chosen.token
