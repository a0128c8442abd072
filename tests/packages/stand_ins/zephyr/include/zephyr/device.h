/* A stand-in for Zephyr's header. Its one device is a UART that holds one byte. */
#pragma once
#include "../../../line.h"

struct device {
    void (*callback)(const struct device *device, void *user_data);
    void *user_data;
    bool is_listening, has_byte;
    uint8_t byte;
};

static struct device stand_in_zephyr_console;

#define DT_CHOSEN(name)     stand_in_##name
#define DEVICE_DT_GET(node) (&(node))

static inline bool device_is_ready(const struct device *device) {
    return device != NULL;
}
