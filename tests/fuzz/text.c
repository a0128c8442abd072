/* Drives the encoder and the decoder as streams. */
#include "fuzz.h"

#define MOST_IDS_A_BYTE 20u /* a space prefix and a decomposition, as byte tokens */
#define LONGEST_PIECE   2048u

tkm_status fuzz_encode(const tkm_vocab *vocab, fuzz_encoding how, tkm_bytes text, tkm_token **ids,
                       size_t *count) {
    size_t work_size = tkm_encoder_work_size(vocab, how.run);
    size_t capacity = MOST_IDS_A_BYTE * (text.size + 2);
    tkm_token *out = fuzz_allocate(how.room * sizeof *out);
    *ids = fuzz_allocate(capacity * sizeof **ids);
    *count = 0;
    REQUIRE(tkm_encoder_max_run(vocab, work_size) >= how.run);

    tkm_encoder encoder;
    tkm_status status =
        tkm_encoder_init(&encoder, vocab, how.options, fuzz_allocate(work_size), work_size);
    for (bool finished = false; !finished && (status == TKM_OK || status == TKM_OUTPUT_FULL);) {
        tkm_progress done;
        size_t size = text.size < how.chunk ? text.size : how.chunk;
        if (size == 0) {
            status = tkm_encoder_finish(&encoder, out, how.room, &done);
        } else if (how.untrusted) {
            status = tkm_encoder_feed_untrusted(&encoder, out, how.room, text.data, size, &done);
        } else {
            status = tkm_encoder_feed(&encoder, out, how.room, text.data, size, &done);
        }
        finished = size == 0 && status == TKM_OK;
        REQUIRE(done.read <= size && *count + done.written <= capacity);
        fuzz_bytes(&text, done.read);
        for (size_t i = 0; i < done.written; i++) {
            REQUIRE(out[i] < vocab->size);
            (*ids)[(*count)++] = out[i];
        }
    }
    return status;
}

tkm_bytes fuzz_decode(const tkm_vocab *vocab, uint32_t options, const tkm_token *ids, size_t count,
                      size_t room) {
    size_t capacity = 0;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(tkm_vocab_piece(vocab, ids[i]).size <= LONGEST_PIECE);
        bool is_hidden = !(options & TKM_DECODE_SPECIAL) && (tkm_vocab_attributes(vocab, ids[i]) &
                                                             (TKM_ATTR_CONTROL | TKM_ATTR_UNKNOWN));
        capacity += is_hidden ? LONGEST_PIECE : tkm_vocab_piece(vocab, ids[i]).size;
    }
    uint8_t *text = fuzz_allocate(capacity);
    uint8_t *out = fuzz_allocate(room);
    size_t size = 0;
    tkm_decoder decoder;
    tkm_decoder_init(&decoder, vocab, options);
    for (bool finished = false; !finished;) {
        tkm_progress done;
        finished = count == 0;
        tkm_status status = finished ? tkm_decoder_finish(&decoder, out, room, &done)
                                     : tkm_decoder_feed(&decoder, out, room, ids, count, &done);
        REQUIRE(status == TKM_OK || status == TKM_OUTPUT_FULL);
        REQUIRE(size + done.written <= capacity);
        memcpy(text + size, out, done.written);
        size += done.written;
        ids += done.read;
        count -= done.read;
    }
    return (tkm_bytes){text, size};
}
