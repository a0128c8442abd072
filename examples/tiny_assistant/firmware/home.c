#include "home.h"

#include "model.h"
#include "tokmote/images.h"
#include "tokmote/tools.h"

bool home_open(tkm_assistant *assistant, uint32_t options) {
    static tkm_vocab vocab;
    static uint32_t work[TOKMOTE_WORDS(TOKMOTE_ASSISTANT_WORK_SIZE)];
    tkm_status status = tkm_vocab_open(&vocab, tokmote_vocab, sizeof tokmote_vocab);
    if (status == TKM_OK) {
        status = tkm_assistant_init(assistant, &vocab, tokmote_assistant, sizeof tokmote_assistant,
                                    options, work, sizeof work);
    }
    if (status != TKM_OK) {
        console_print("The assistant cannot start: ");
        console_print(tkm_status_name(status));
        console_print("\n");
    }
    return status == TKM_OK;
}

static void explain(const tkm_assistant_result *result, bool is_too_long) {
    if (is_too_long || result->status == TKM_ERR_MODEL) {
        console_print("That is too long for this model. Use fewer words.\n");
    } else if (result->outcome == TKM_OUTCOME_ERROR) {
        console_print(tkm_status_name(result->status));
        console_print("\n");
    } else if (result->outcome != TKM_OUTCOME_DECLINED) {
        console_print("The model is not sure what that means. Try other words.\n");
    }
}

void home_act(tkm_assistant *assistant, const console_line *line) {
    if (!line->is_too_long) {
        tkm_assistant_ask(assistant, line->text, line->size);
        tkm_assistant_run(assistant, &tiny_model);
        if (tokmote_act(assistant, NULL) == TKM_OUTCOME_CALL) {
            return;
        }
    }
    explain(&assistant->result, line->is_too_long);
    console_print("declined\n");
}
