/* A scripted stand-in for the model and the user, on QEMU's RISC-V `virt` machine. SmolLM2 does not
 * fit on a microcontroller, so these logits only favour the next answer in a list. */
#include "platform.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000u)
#define POWER     (*(volatile uint32_t *)0x00100000u)
#define POWER_OFF 0x5555u

static const char *const SENTENCES[] = {
    "make it 21.5 degrees",
    "how damp is the kitchen?",
    "tell me a joke",
    NULL,
};

#define CALL(name, arguments) "{\"name\": \"" name "\", \"arguments\": {" arguments "}}"

static const char *const ANSWERS[] = {
    CALL("set_temperature", "\"degrees\": 21.5"),
    CALL("read_sensor", "\"room\": \"kitchen\", \"quantity\": \"humidity\""),
    "The kitchen is at 48%.",
    CALL("unsupported", ""),
};

static size_t heard, turn, written; /* `written` counts the bytes of this turn's answer */
static bool is_answering;

static void end_answer(void) {
    turn += is_answering;
    is_answering = false;
    written = 0;
}

static bool goes_on_with(tkm_bytes piece) {
    const char *rest = ANSWERS[turn] + written;
    size_t same = 0;
    while (same < piece.size && rest[same] != '\0' && piece.data[same] == (uint8_t)rest[same]) {
        same++;
    }
    return same == piece.size;
}

bool model_feed(void *context, const tkm_token *ids, size_t count, size_t position) {
    (void)position; /* a transformer writes its cache from here */
    for (size_t i = 0; i < count; i++) {
        tkm_bytes piece = tkm_vocab_piece(context, ids[i]);
        written = goes_on_with(piece) ? written + piece.size : 0;
        if (tkm_vocab_attributes(context, ids[i]) & TKM_ATTR_END) {
            end_answer();
        }
    }
    return true;
}

bool model_logits(void *context, void *out, const tkm_token *ids, tkm_token first, size_t count) {
    float *logits = out;
    is_answering = true;
    for (uint32_t i = 0; i < count; i++) {
        tkm_token token = ids != NULL ? ids[i] : first + i;
        tkm_bytes piece = tkm_vocab_piece(context, token);
        bool ends = tkm_vocab_attributes(context, token) & TKM_ATTR_END;
        logits[i] = goes_on_with(piece) ? 20.0f * (float)piece.size : ends ? 10.0f : 0.0f;
    }
    return true;
}

bool model_rewind(void *context, size_t position) {
    (void)context;
    (void)position;
    end_answer();
    return true;
}

static size_t print(const char *text) {
    size_t size = 0;
    while (text[size] != '\0') {
        UART_DATA = (uint8_t)text[size++];
    }
    return size;
}

bool listen(tkm_bytes *sentence) {
    const char *text = SENTENCES[heard++];
    if (text == NULL) {
        POWER = POWER_OFF;
        return false;
    }
    print("> ");
    *sentence = (tkm_bytes){(const uint8_t *)text, print(text)};
    print("\n");
    return true;
}

void say(tkm_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        UART_DATA = text.data[i];
    }
    print("\n");
}

void show(const char *label, int value) {
    char digits[12] = "";
    char *start = digits + sizeof digits - 1;
    do {
        *--start = (char)('0' + value % 10);
    } while ((value /= 10) > 0);
    print("[");
    print(label);
    print(": ");
    print(start);
    print("]\n");
}
