/* A stand-in for Zephyr's header. A queue holds one byte, and interrupts come while waiting on it.
 */
#pragma once
#include <zephyr/device.h>

#define CONFIG_BOARD     "stand-in"
#define ARG_UNUSED(name) (void)(name)
#define printk(...)      (void)printf(__VA_ARGS__)

typedef int k_timeout_t;

#define K_NO_WAIT 0
#define K_FOREVER (-1)

struct k_msgq {
    bool is_full;
    uint8_t byte;
};

#define K_MSGQ_DEFINE(name, message_size, count, alignment) struct k_msgq name

static inline int k_msgq_put(struct k_msgq *queue, const void *data, k_timeout_t timeout) {
    (void)timeout;
    *queue = (struct k_msgq){true, *(const uint8_t *)data};
    return 0;
}

static inline int k_msgq_get(struct k_msgq *queue, void *data, k_timeout_t timeout) {
    struct device *uart = &stand_in_zephyr_console;
    (void)timeout;
    while (!queue->is_full) {
        uart->byte = line_read();
        uart->has_byte = true;
        if (uart->is_listening) {
            uart->callback(uart, uart->user_data);
        }
    }
    queue->is_full = false;
    *(uint8_t *)data = queue->byte;
    return 0;
}
