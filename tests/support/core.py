"""The C library itself, as a firmware author sees it through the public headers."""

import functools

from tokmote.device.library import load_library

ffi, lib = load_library()


def work_area(size):
    return ffi.new("uint32_t[]", size // 4 + 1)


class OpenVocab:
    def __init__(self, image, opener=lib.tkm_vocab_open):
        self.memory = ffi.new("char[]", bytes(image))
        self.pointer = ffi.new("tkm_vocab *")
        self.status = opener(self.pointer, self.memory, len(bytes(image)))

    @functools.cached_property
    def _buffers(self):
        size = lib.tkm_encoder_work_size(self.pointer, 1024)
        types = ("tkm_encoder *", "tkm_decoder *", "tkm_progress *", "tkm_token[8192]")
        return *map(ffi.new, types), ffi.new("uint8_t[8192]"), work_area(size), size

    def ids(self, text, options=0):
        """Encode a short text whole. This allocates nothing, so it suits thousands of texts."""
        encoder, _, done, out, _, work, size = self._buffers
        assert lib.tkm_encoder_init(encoder, self.pointer, options, work, size) == 0
        assert lib.tkm_encoder_feed(encoder, out, 4096, text, len(text), done) == 0
        count = done.written
        assert lib.tkm_encoder_finish(encoder, out + count, 4096, done) == 0
        return ffi.unpack(out, count + done.written)

    def text(self, ids, options=0):
        """The reverse, for ids that end in a whole character."""
        _, decoder, done, _, out, _, _ = self._buffers
        lib.tkm_decoder_init(decoder, self.pointer, options)
        assert lib.tkm_decoder_feed(decoder, out, len(out), ids, len(ids), done) == 0
        return ffi.buffer(out, done.written)[:]


class Untrusted(bytes):
    """A chunk that `encode` feeds as a user's text."""


def encode(vocab, chunks, *, options=0, room=64, run=512):
    """Returns the last status, and the ids written until then."""
    size = lib.tkm_encoder_work_size(vocab.pointer, run)
    encoder, work = ffi.new("tkm_encoder *"), work_area(size)
    out, done = ffi.new("tkm_token[]", room), ffi.new("tkm_progress *")
    status = lib.tkm_encoder_init(encoder, vocab.pointer, options, work, size)
    ids = []
    for chunk in [*chunks, None]:
        feed = lib.tkm_encoder_feed_untrusted if type(chunk) is Untrusted else lib.tkm_encoder_feed
        while status in (lib.TKM_OK, lib.TKM_OUTPUT_FULL):
            if chunk is None:
                status = lib.tkm_encoder_finish(encoder, out, room, done)
            else:
                status = feed(encoder, out, room, chunk, len(chunk), done)
                chunk = chunk[done.read :]
            ids.extend(out[i] for i in range(done.written))
            if status == lib.TKM_OK:
                break
    return status, ids


class Decoder:
    def __init__(self, vocab):
        self.vocab = vocab
        self.pointer = ffi.new("tkm_decoder *")
        lib.tkm_decoder_init(self.pointer, vocab.pointer, 0)

    def feed(self, ids, room=64):
        """Returns the status, the bytes written and the number of ids read."""
        out, done = ffi.new("uint8_t[]", room), ffi.new("tkm_progress *")
        status = lib.tkm_decoder_feed(self.pointer, out, room, ids, len(ids), done)
        return status, bytes(out[0 : done.written]), done.read
