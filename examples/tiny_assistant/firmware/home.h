/* The home assistant: a sentence goes in, and one of its handlers runs. */
#ifndef HOME_H
#define HOME_H

#include "console.h"
#include "tokmote/assistant.h"

/* `options` are those of tkm_assistant_init(). If it fails, it prints why and returns false. */
bool home_open(tkm_assistant *assistant, uint32_t options);

/* Runs the handler that the line asks for, or else prints `declined`. */
void home_act(tkm_assistant *assistant, const console_line *line);

#endif
