#include "top_k.h"

TKM_INLINE bool is_worse(const tkm_contender *item, const tkm_contender *other) {
    return item->rank < other->rank || (item->rank == other->rank && item->token > other->token);
}

/* The children of item i are items 2i + 1 and 2i + 2. This is the hottest loop after the scan, so
 * it counts in bytes, which saves a multiplication at each level. */
void tkm_top_k_sift_down(tkm_contender *heap, size_t count, size_t hole,
                         const tkm_contender *item) {
    const tkm_contender moving = {item->token, item->rank, item->key};
    const size_t last = (count - 1) * sizeof *heap;
    tkm_contender *place = heap + hole;
    size_t offset = hole * sizeof *heap;
    while ((offset = 2 * offset + sizeof *heap) <= last) {
        tkm_contender *child = (void *)((uint8_t *)heap + offset);
        if (offset != last && is_worse(child + 1, child)) {
            child++;
            offset += sizeof *heap;
        }
        if (!is_worse(child, &moving)) {
            break;
        }
        *place = *child;
        place = child;
    }
    *place = (tkm_contender){moving.token, moving.rank, moving.key};
}

void tkm_top_k_heapify(tkm_contender *items, size_t count) {
    for (size_t i = count / 2; i-- > 0;) {
        tkm_top_k_sift_down(items, count, i, &items[i]);
    }
}

void tkm_top_k_sort(tkm_contender *heap, size_t count) {
    while (count-- > 1) {
        tkm_contender displaced = heap[count];
        heap[count] = heap[0];
        tkm_top_k_sift_down(heap, count, 0, &displaced);
    }
}
