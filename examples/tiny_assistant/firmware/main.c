/* Acts on each line that is typed on the serial line. */
#include "home.h"
#include "port.h"

int main(void) {
    static tkm_assistant assistant;
    static console_line line;
    port_open();
    if (!home_open(&assistant, 0)) {
        return 1;
    }
    console_print("I can dim the hall, kitchen or bedroom light, set a timer, or lock the door.\n");
    while (console_read(&line)) {
        home_act(&assistant, &line);
    }
    return 0;
}
