/* A stand-in for an Arduino core's header. */
#pragma once
#include "../../../../../line.h"

/* Real cores take these names, so a library's headers cannot use them. */
#define INPUT         0
#define OUTPUT        1
#define DEFAULT       1
#define min(a, b)     ((a) < (b) ? (a) : (b))
#define max(a, b)     ((a) > (b) ? (a) : (b))
#define bit(position) (1UL << (position))

class HardwareSerial {
  public:
    void begin(unsigned long baud) {
        is_open = baud > 0;
    }
    int available() {
        return 1;
    }
    int read() {
        return line_read();
    }
    size_t write(const uint8_t *bytes, size_t count) {
        return is_open ? line_write(bytes, count) : 0;
    }
    size_t println(const char *text) {
        return printf("%s\r\n", text);
    }

  private:
    bool is_open = false;
};

extern HardwareSerial Serial;

inline void delay(unsigned long) {
}

void setup();
void loop();
