/* The transformer and its weights, as the library's loop takes a model. */
#ifndef MODEL_H
#define MODEL_H

#include "tokmote/assistant.h"

/* It fails a turn only if the sentence and its answer outgrow its context. */
extern const tkm_model tiny_model;

#endif
