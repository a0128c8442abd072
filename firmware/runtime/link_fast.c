/* The fast link: two FIFOs in QEMU's working directory, reached by semihosting. A semihosting
 * call faults on silicon with no debugger attached, so this build is for QEMU alone. */
#include "runtime.h"

enum {
    SYS_OPEN = 0x01,
    SYS_WRITE = 0x05,
    SYS_READ = 0x06,
    SYS_EXIT_EXTENDED = 0x20
};
enum {
    MODE_READ_BINARY = 1,
    MODE_WRITE_BINARY = 5
};

#define APPLICATION_EXIT 0x20026u

static uintptr_t requests, replies;
static uint8_t incoming[256];

void link_open(void) {
    static const char REQUESTS[] = "requests";
    static const char REPLIES[] = "replies";
    const uintptr_t open_requests[] = {(uintptr_t)REQUESTS, MODE_READ_BINARY, sizeof REQUESTS - 1};
    const uintptr_t open_replies[] = {(uintptr_t)REPLIES, MODE_WRITE_BINARY, sizeof REPLIES - 1};
    requests = cpu_semihost(SYS_OPEN, open_requests);
    replies = cpu_semihost(SYS_OPEN, open_replies);
}

/* Returns how many bytes moved. None means that the host has gone, so QEMU is told to quit. */
static size_t transfer(uintptr_t operation, uintptr_t file, uintptr_t bytes, size_t count) {
    size_t left = cpu_semihost(operation, (const uintptr_t[]){file, bytes, count});
    if (left >= count) {
        cpu_semihost(SYS_EXIT_EXTENDED, (const uintptr_t[]){APPLICATION_EXIT, 0});
    }
    return count - left;
}

size_t link_read(const uint8_t **bytes) {
    *bytes = incoming;
    return transfer(SYS_READ, requests, (uintptr_t)incoming, sizeof incoming);
}

uint8_t link_poll(void) {
    transfer(SYS_READ, requests, (uintptr_t)incoming, 1);
    return incoming[0];
}

/* A FIFO loses nothing, and raises no interrupt. */
bool link_has_input(void) {
    return false;
}

void link_interrupt(void) {
}

void link_write(const uint8_t *bytes, size_t count) {
    for (size_t sent = 0; sent < count;) {
        sent += transfer(SYS_WRITE, replies, (uintptr_t)(bytes + sent), count - sent);
    }
}
