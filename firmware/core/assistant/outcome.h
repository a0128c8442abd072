/* Judges a turn that has ended, and keeps its calls in the scratch area. */
#ifndef TKM_OUTCOME_H
#define TKM_OUTCOME_H

#include "assistant_image.h"

/* Fills in the result. `status` is the error that ended the turn, or TKM_OK. */
void tkm_assistant_conclude(tkm_assistant *assistant, tkm_status status);

/* The index of the tool that one of the turn's calls names. */
size_t tkm_assistant_tool(const tkm_assistant *assistant, size_t call);

#endif
