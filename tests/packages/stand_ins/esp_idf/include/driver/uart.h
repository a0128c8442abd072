/* A stand-in for ESP-IDF's header. Until the driver is installed, no byte moves. */
#pragma once
#include "esp_err.h"
#include "freertos/FreeRTOS.h"

#define UART_DATA_8_BITS    3
#define UART_PARITY_DISABLE 0
#define UART_STOP_BITS_1    1
#define UART_SCLK_DEFAULT   4

typedef int uart_port_t;
typedef struct {
    int baud_rate, data_bits, parity, stop_bits, flow_ctrl, source_clk;
} uart_config_t;

static bool uart_is_installed;

static inline esp_err_t uart_driver_install(uart_port_t port, int rx_buffer_size,
                                            int tx_buffer_size, int queue_size, void **queue,
                                            int interrupt_flags) {
    (void)port, (void)tx_buffer_size, (void)queue_size, (void)queue, (void)interrupt_flags;
    uart_is_installed = rx_buffer_size > 128; /* the hardware's FIFO */
    return uart_is_installed ? ESP_OK : ESP_ERR_INVALID_ARG;
}

static inline esp_err_t uart_param_config(uart_port_t port, const uart_config_t *config) {
    (void)port;
    return config->data_bits == UART_DATA_8_BITS ? ESP_OK : ESP_ERR_INVALID_ARG;
}

static inline int uart_read_bytes(uart_port_t port, void *out, uint32_t count, TickType_t wait) {
    (void)port, (void)wait;
    for (uint32_t i = 0; i < count; i++) {
        ((uint8_t *)out)[i] = line_read();
    }
    return uart_is_installed ? (int)count : -1;
}

static inline int uart_write_bytes(uart_port_t port, const void *bytes, size_t count) {
    (void)port;
    return uart_is_installed ? line_write(bytes, count) : -1;
}
