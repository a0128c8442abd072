/* Chooses the row scan's kernel from the compiler's macros. All kernels give the same results.
 * To choose one yourself, define TOKMOTE_KERNEL as portable, thumb2, helium or host. */
#include "scan.h"

#define KERNEL_auto     1
#define KERNEL_portable 2
#define KERNEL_thumb2   3
#define KERNEL_helium   4
#define KERNEL_host     5

#define PASTE(left, right) left##right
#define NUMBER_OF(name)    PASTE(KERNEL_, name)

#if defined(TOKMOTE_KERNEL) && NUMBER_OF(TOKMOTE_KERNEL) != KERNEL_auto
#define CHOSEN_KERNEL NUMBER_OF(TOKMOTE_KERNEL)
#elif !defined(__GNUC__) /* the others need GNU C's inline assembly or attributes */
#define CHOSEN_KERNEL KERNEL_portable
#elif defined(__ARM_FEATURE_MVE)
#define CHOSEN_KERNEL KERNEL_helium
/* Position-independent code reserves a register that the Thumb-2 kernel needs. */
#elif defined(__thumb2__) && __ARM_ARCH_PROFILE == 'M' && !defined(__PIC__)
#define CHOSEN_KERNEL KERNEL_thumb2
#elif defined(__x86_64__) && __STDC_HOSTED__
#define CHOSEN_KERNEL KERNEL_host
#else
#define CHOSEN_KERNEL KERNEL_portable
#endif

#if CHOSEN_KERNEL == KERNEL_portable
#include "kernels/scan_portable.h"
#define kernel_f32    portable_f32
#define kernel_bytes  portable_bytes
#define kernel_halves portable_halves
#define kernel_i32    portable_i32
#elif CHOSEN_KERNEL == KERNEL_thumb2
#include "kernels/scan_thumb2.h"
#elif CHOSEN_KERNEL == KERNEL_helium
#include "kernels/scan_helium.h"
#elif CHOSEN_KERNEL == KERNEL_host
#include "kernels/scan_host.h"
#else
#error "TOKMOTE_KERNEL must be auto, portable, thumb2, helium or host"
#endif

size_t tkm_scan_f32(const float *logits, size_t count, uint32_t threshold) {
    return kernel_f32(logits, count, threshold);
}

size_t tkm_scan_bytes(const uint8_t *logits, size_t count, uint32_t threshold, uint32_t flip) {
    return kernel_bytes(logits, count, threshold, flip);
}

size_t tkm_scan_halves(const void *logits, size_t count, uint32_t threshold, uint32_t flip) {
    return kernel_halves(logits, count, threshold, flip);
}

size_t tkm_scan_i32(const int32_t *logits, size_t count, int32_t threshold) {
    return kernel_i32(logits, count, threshold);
}
