/* The serial line and the LED on any of tokmote's boards. */
#include "port.h"
#include "runtime.h"

void port_open(void) {
    link_open();
}

bool port_read(uint8_t *byte) {
    static const uint8_t *unread;
    static size_t count;
    if (count == 0) {
        count = link_read(&unread);
    }
    count--;
    *byte = *unread++;
    return true;
}

void port_write(uint8_t byte) {
    link_write(&byte, 1);
}

/* For the boards that do not define it. */
__attribute__((weak)) void board_set_led(uint32_t percent) {
    (void)percent;
}

void port_set_light(uint32_t percent) {
    board_set_led(percent);
}
