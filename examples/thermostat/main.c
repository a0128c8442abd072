/* The thermostat, from a sentence to a handler. It needs:
 *   tokmote build --export tokmote --assistant assistant.toml */
#include "platform.h"
#include "tokmote/images.h"
#include "tokmote/tools.h"

/* The handlers, which tokmote/tools.h declares. One may leave a result for the model in `context`.
 */

static void leave_result(void *context, tkm_bytes text) {
    *(tkm_bytes *)context = text;
}

void handle_set_temperature(const tool_set_temperature_args *args, void *context) {
    (void)context;
    show("target, in tenths of a degree", (int)(args->degrees * 10));
}

void handle_set_mode(const tool_set_mode_args *args, void *context) {
    (void)context;
    show("compressor", args->mode == TOOL_MODE_COOL || args->mode == TOOL_MODE_AUTO);
}

void handle_set_fan(const tool_set_fan_args *args, void *context) {
    (void)context;
    show("fan", args->speed);
}

void handle_read_sensor(const tool_read_sensor_args *args, void *context) {
    show("sensor", args->room);
    leave_result(context, args->quantity == TOOL_QUANTITY_HUMIDITY ? TEXT("48%") : TEXT("19.5"));
}

void handle_add_schedule(const tool_add_schedule_args *args, void *context) {
    (void)context;
    show(args->days == TOOL_DAYS_WEEKENDS ? "weekend alarm" : "alarm", args->hour);
}

void handle_boost_hot_water(const tool_boost_hot_water_args *args, void *context) {
    (void)context;
    show("boost", args->minutes);
}

/* The glue. */

int main(void) {
    static tkm_vocab vocab;
    static tkm_assistant assistant;
    static uint32_t work[TOKMOTE_WORDS(TOKMOTE_ASSISTANT_WORK_SIZE)];
    const tkm_model model = {model_feed, model_logits, model_rewind, &vocab, {0}};
    if (tkm_vocab_open(&vocab, tokmote_vocab, sizeof tokmote_vocab) != TKM_OK ||
        tkm_assistant_init(&assistant, &vocab, tokmote_assistant, sizeof tokmote_assistant, 0, work,
                           sizeof work) != TKM_OK) {
        return 1;
    }
    for (tkm_bytes sentence; listen(&sentence);) {
        tkm_assistant_ask(&assistant, sentence.data, sentence.size);
        tkm_bytes told = {NULL, 0};
        tkm_assistant_run(&assistant, &model);
        tkm_outcome outcome = tokmote_act(&assistant, &told);
        if (told.data != NULL && tkm_assistant_tell(&assistant, told.data, told.size) == TKM_OK) {
            tkm_assistant_run(&assistant, &model);
            outcome = tokmote_act(&assistant, &told);
        }
        say(outcome == TKM_OUTCOME_ANSWER ? assistant.result.text
            : outcome == TKM_OUTCOME_CALL ? TEXT("Done.")
                                          : TEXT("Sorry?"));
    }
    return 0;
}
