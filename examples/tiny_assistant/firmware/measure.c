/* Takes the place of main.c for `make demo-figures`. It acts on each line in four ways, and after
 * each prints the instructions, the requests for logits, and the logits that it took. */
#include "board.h"
#include "home.h"
#include "port.h"

static const uint32_t WAYS[] = {
    0,
    TKM_ASSISTANT_WHOLE_ROWS,
    TKM_ASSISTANT_NO_FORCING,
    TKM_ASSISTANT_NO_FORCING | TKM_ASSISTANT_WHOLE_ROWS,
};

int main(void) {
    static tkm_assistant assistant;
    static console_line line;
    port_open();
    console_print("Each line is measured in four ways.\n");
    while (console_read(&line)) {
        for (size_t i = 0; i < sizeof WAYS / sizeof *WAYS && home_open(&assistant, WAYS[i]); i++) {
            board_meter_start();
            home_act(&assistant, &line);
            console_print_number(board_meter_stop());
            console_print(" ");
            console_print_number(assistant.result.model_calls);
            console_print(" ");
            console_print_number(assistant.result.logits);
            console_print("\n");
        }
    }
    return 0;
}
