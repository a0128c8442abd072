/* Checks descriptors once, so that no offset in them can lead the reader out of the descriptors or
 * out of a call's struct. */
#include "descriptors.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t field_count;
} tables;

static bool is_flag(size_t offset, size_t parent_size) {
    return offset == TKM_NO_FLAG || offset < parent_size;
}

/* Whether `copies` of the child's value, side by side, lie within their parent. */
static bool fits(tkm_field child, size_t copies, size_t parent_size) {
    size_t size = copies * tkm_field_get(child, TKM_FIELD_SIZE);
    /* Each copy would have flags of its own. */
    size_t flag_room = copies == 1 ? parent_size : 0;
    return tkm_field_get(child, TKM_FIELD_OFFSET) + size <= parent_size &&
           is_flag(tkm_field_get(child, TKM_FIELD_HAS_FLAG), flag_room) &&
           is_flag(tkm_field_get(child, TKM_FIELD_NULL_FLAG), flag_room);
}

static bool has_good_children(const tables *all, tkm_field field) {
    size_t count = tkm_field_get(field, TKM_FIELD_COUNT);
    size_t copies = 1;
    if (tkm_field_get(field, TKM_FIELD_KIND) == TKM_KIND_ARRAY) {
        copies = count;
        count = 1;
    }
    if (tkm_field_get(field, TKM_FIELD_CHILDREN) + count > all->field_count) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        tkm_field child = tkm_field_child(all->data, field, i);
        if (!fits(child, copies, tkm_field_get(field, TKM_FIELD_SIZE))) {
            return false;
        }
    }
    return true;
}

static bool is_field(const tables *all, tkm_field field) {
    static const uint8_t least_size[TKM_KINDS] = {
        [TKM_KIND_BOOL] = 1,
        [TKM_KIND_UNSIGNED] = 1,
        [TKM_KIND_SIGNED] = 1,
        [TKM_KIND_DOUBLE] = sizeof(uint64_t),
        [TKM_KIND_ENUM] = 1,
        [TKM_KIND_STRING] = TKM_LENGTH_SIZE + 1,
        [TKM_KIND_JSON] = TKM_LENGTH_SIZE + 1,
        [TKM_KIND_EXTRA] = TKM_LENGTH_SIZE + 1,
        [TKM_KIND_ARRAY] = TKM_LENGTH_SIZE,
    };
    size_t kind = tkm_field_get(field, TKM_FIELD_KIND);
    size_t size = tkm_field_get(field, TKM_FIELD_SIZE);
    size_t name = tkm_field_get(field, TKM_FIELD_NAME);
    size_t default_size = tkm_field_get(field, TKM_FIELD_DEFAULT_SIZE);
    return kind < TKM_KINDS && size >= least_size[kind] && name < all->size &&
           name + all->data[name] < all->size && default_size <= size &&
           tkm_field_get(field, TKM_FIELD_DEFAULT) + default_size <= all->size &&
           has_good_children(all, field);
}

static bool are_descriptors(const uint8_t *data, size_t size) {
    if (size < TKM_HEADER_SIZE || data[size - 1] != 0) { /* so every text ends */
        return false;
    }
    tables all = {data, size, tkm_half_at(data, TKM_HEADER_FIELD_COUNT)};
    bool good = all.field_count > 0 &&
                TKM_HEADER_SIZE + all.field_count * TKM_FIELD_ROW_SIZE <= size &&
                tkm_field_get(tkm_call_field(data), TKM_FIELD_KIND) == TKM_KIND_ENUM;
    for (size_t item = 0; good && item < TKM_FORMAT_TEXTS; item++) {
        good = tkm_half_at(data, item) < size;
    }
    for (size_t row = 0; good && row < all.field_count; row++) {
        good = is_field(&all, tkm_field_at(data, row));
    }
    return good;
}

tkm_status tkm_tools_open(tkm_tools *tools, const void *descriptors, size_t size) {
    if (!tkm_is_aligned(descriptors)) {
        return TKM_ERR_ARGUMENT;
    }
    if (!are_descriptors(descriptors, size)) {
        return TKM_ERR_IMAGE;
    }
    size_t parts = tkm_half_at(descriptors, TKM_HEADER_PARTS);
    if (!TKM_IS_BUILT(parts)) {
        return TKM_ERR_UNSUPPORTED;
    }
    tools->call_size = (uint16_t)tkm_field_get(tkm_call_field(descriptors), TKM_FIELD_SIZE);
    tools->max_calls = tkm_half_at(descriptors, TKM_HEADER_MAX_CALLS);
    tools->descriptors = descriptors;
    return TKM_OK;
}
