/* What the rest of the library needs of a row. */
#ifndef TKM_ROW_H
#define TKM_ROW_H

#include "../base/base.h"
#include "tokmote/sampler.h"

/* The work area in which a row with these options can list `few` ids. */
size_t tkm_row_work_size(const tkm_sampler_config *config, size_t few);

/* A token that gets this far needs no check if the allowed ids were listed. */
TKM_INLINE tkm_status tkm_row_check_mask(const tkm_row *row, tkm_token token) {
    const tkm_mask *mask = row->options.mask;
    return mask == NULL || row->listed != NULL ? TKM_OK : mask->check(mask->context, token);
}

#endif
