/* In a file of its own, so that only a program that names statuses links their names. */
#include "tokmote/types.h"

#define NAME_CASE(name, value)                                                                     \
    case name:                                                                                     \
        return #name;

const char *tkm_status_name(tkm_status status) {
    switch (status) {
        TKM_STATUSES_(NAME_CASE)
    default:
        return "unknown status";
    }
}
