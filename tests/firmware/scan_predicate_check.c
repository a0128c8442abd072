/* Holds a Helium predicate across each scan, as a user's own vector code may. The kernel is in the
 * same file, as link-time optimization would put it. */
#include "scan_check.h"

#ifdef __ARM_FEATURE_MVE
#include <arm_mve.h>

#include "../../firmware/core/sampler/kernels/scan_helium.h"

/* Not static, so that the compiler cannot know them. */
uint32_t count = 4;
int32_t integers[4] = {1, 0, 0, 0};
float floats[4];

/* Counts a fault unless, after `scan` of the 4 `items`, the predicate still picks one lane. */
#define CHECK(scan)                                                                                \
    do {                                                                                           \
        mve_pred16_t first = vcmpgtq_n_s32(vld1q_s32(integers), 0);                                \
        size_t items = vaddvq_p_u32(vdupq_n_u32(count), first);                                    \
        size_t passed = (scan);                                                                    \
        faults += vaddvq_p_u32(vdupq_n_u32(passed), first) != 4;                                   \
    } while (0)

uint32_t scan_check(void) {
    uint32_t faults = 0;
    CHECK(kernel_f32(floats, items, 0));
    CHECK(kernel_bytes((const uint8_t *)integers, items, 1, 0));
    CHECK(kernel_halves(integers, items, 1, 0));
    CHECK(kernel_i32(integers, items, 1));
    return faults;
}
#endif
