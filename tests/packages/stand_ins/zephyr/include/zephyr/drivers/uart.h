/* A stand-in for Zephyr's header. */
#pragma once
#include <zephyr/device.h>

typedef void (*uart_irq_callback_user_data_t)(const struct device *device, void *user_data);

static inline int uart_irq_callback_user_data_set(const struct device *device,
                                                  uart_irq_callback_user_data_t callback,
                                                  void *user_data) {
    (void)device;
    stand_in_zephyr_console.callback = callback;
    stand_in_zephyr_console.user_data = user_data;
    return 0;
}

static inline void uart_irq_rx_enable(const struct device *device) {
    (void)device;
    stand_in_zephyr_console.is_listening = true;
}

static inline void uart_irq_update(const struct device *device) {
    (void)device;
}

static inline int uart_irq_rx_ready(const struct device *device) {
    return device->has_byte;
}

static inline int uart_fifo_read(const struct device *device, uint8_t *out, const int capacity) {
    if (!device->has_byte || capacity < 1) {
        return 0;
    }
    stand_in_zephyr_console.has_byte = false;
    *out = device->byte;
    return 1;
}

static inline void uart_poll_out(const struct device *device, unsigned char byte) {
    (void)device;
    line_write(&byte, 1);
}
