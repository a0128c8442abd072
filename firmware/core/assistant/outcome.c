#include "outcome.h"

#include "descriptors.h"

static uint8_t *call_at(const tkm_assistant *assistant, size_t index) {
    return (uint8_t *)tkm_area(assistant, TKM_AREA_SCRATCH) + index * assistant->tools.call_size;
}

size_t tkm_assistant_tool(const tkm_assistant *assistant, size_t call) {
    const uint8_t *tag = call_at(assistant, call);
    size_t tools = tkm_field_get(tkm_call_field(assistant->tools.descriptors), TKM_FIELD_COUNT);
    bool is_wide = tools > UINT8_MAX + 1 && assistant->tools.call_size > 1;
    return is_wide ? tag[0] | (size_t)tag[1] << 8 : tag[0];
}

/* Reads every call, and keeps those that are not to the declining tool. */
static tkm_status read_calls(tkm_assistant *assistant) {
    const tkm_tools *tools = &assistant->tools;
    tkm_assistant_result *result = &assistant->result;
    size_t count = 0;
    tkm_status status =
        tkm_tools_read_calls(tools, result->text, call_at(assistant, 0), tools->max_calls, &count);
    for (size_t i = 0; i < count; i++) {
        if (tkm_assistant_tool(assistant, i) != assistant->head->declining_tool) {
            memmove(call_at(assistant, result->call_count++), call_at(assistant, i),
                    tools->call_size);
        }
    }
    return status == TKM_OK && count == 0 ? TKM_ERR_CALL : status;
}

void tkm_assistant_conclude(tkm_assistant *assistant, tkm_status status) {
    tkm_assistant_result *result = &assistant->result;
    const tkm_turn_result turn = tkm_turn_result_of(&assistant->turn);
    ((uint8_t *)tkm_area(assistant, TKM_AREA_TEXT))[result->text.size] = '\0';
    result->call_count = 0;
    result->confidence = turn.confidence;
    if (status == TKM_OK && turn.end_reason == TKM_END_TRUNCATED) {
        status = TKM_ERR_TRUNCATED;
    } else if (status == TKM_OK && turn.end_reason == TKM_END_COMPLETE) {
        status = read_calls(assistant);
    }
    result->status = status;
    if (status != TKM_OK) {
        result->outcome = status == TKM_ERR_TRUNCATED ? TKM_OUTCOME_TRUNCATED : TKM_OUTCOME_ERROR;
    } else if (result->call_count == 0) {
        bool in_words = turn.end_reason != TKM_END_COMPLETE; /* not through the declining tool */
        result->outcome =
            assistant->follows_result && in_words ? TKM_OUTCOME_ANSWER : TKM_OUTCOME_DECLINED;
    } else {
        result->outcome =
            turn.confidence >= assistant->min_confidence ? TKM_OUTCOME_CALL : TKM_OUTCOME_UNSURE;
    }
}

bool tkm_assistant_call(const tkm_assistant *assistant, size_t index, void *call, size_t size) {
    if (index >= assistant->result.call_count || size != assistant->tools.call_size) {
        return false;
    }
    memcpy(call, call_at(assistant, index), size);
    return true;
}
