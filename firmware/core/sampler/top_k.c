#include "top_k.h"

TKM_INLINE bool is_worse(const tkm_contender *item, int32_t rank, tkm_token token) {
    return item->rank < rank || (item->rank == rank && item->token > token);
}

void tkm_top_k_sift_down(tkm_contender *heap, size_t count, size_t hole,
                         const tkm_contender *item) {
    const tkm_contender moving = *item;
    tkm_contender *place = heap + hole;
    for (size_t left = 2 * hole + 1; left < count; left = 2 * left + 1) {
        tkm_contender *child = heap + left;
        if (left + 1 < count && is_worse(child + 1, child->rank, child->token)) {
            child++;
            left++;
        }
        if (!is_worse(child, moving.rank, moving.token)) {
            break;
        }
        *place = *child;
        place = child;
    }
    *place = moving;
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
