/* Runs the example on a model whose logits hash all that it has been fed, and sends the call. */
#include "../../examples/tool_call/tool_call.h"
#include "runtime.h"

static uint32_t context;

void model_feed(tkm_token token) {
    context = context * 31 + token;
}

void model_logits(float *logits, tkm_token first, size_t count) {
    for (uint32_t i = 0; i < count; i++) {
        logits[i] = (float)((context + first + i) * 2654435761u >> 20) / 512;
    }
}

int main(void) {
    static const uint8_t PROMPT[] = "<|im_start|>user\ndim the hall light to 30<|im_end|>\n"
                                    "<|im_start|>assistant\n";
    static uint8_t call[256];
    link_open();
    if (tool_call_open()) {
        link_write(call, tool_call_run(call, sizeof call, PROMPT, sizeof PROMPT - 1, 42));
    }
    link_write((const uint8_t *)"", 1);
    return 0;
}
