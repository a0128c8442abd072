/* A stand-in for ESP-IDF's header. */
#pragma once
#include <stdint.h>

typedef uint32_t TickType_t;

#define portMAX_DELAY 0xFFFFFFFFu
