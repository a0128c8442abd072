/* A stand-in for ESP-IDF's header. */
#pragma once
#include "esp_err.h"
#include "freertos/FreeRTOS.h"

typedef struct {
    uint32_t tx_buffer_size, rx_buffer_size;
} usb_serial_jtag_driver_config_t;

static inline esp_err_t usb_serial_jtag_driver_install(usb_serial_jtag_driver_config_t *config) {
    return config->tx_buffer_size > 0 && config->rx_buffer_size > 0 ? ESP_OK : ESP_ERR_INVALID_ARG;
}

static inline int usb_serial_jtag_read_bytes(void *out, uint32_t capacity, TickType_t wait) {
    (void)capacity, (void)wait;
    *(uint8_t *)out = line_read();
    return 1;
}

static inline int usb_serial_jtag_write_bytes(const void *bytes, size_t count, TickType_t wait) {
    (void)wait;
    return line_write(bytes, count);
}
