/* What each tool does. These print their arguments, and one LED stands for every room's light. */
#include "console.h"
#include "port.h"
#include "tokmote/tools.h"

void handle_dim_light(const tool_dim_light_args *args, void *context) {
    static const char *const ROOMS[] = {
        [TOOL_ROOM_HALL] = "hall",
        [TOOL_ROOM_KITCHEN] = "kitchen",
        [TOOL_ROOM_BEDROOM] = "bedroom",
    };
    (void)context;
    port_set_light(args->level);
    console_print("dim_light(room=");
    console_print(ROOMS[args->room]);
    console_print(", level=");
    console_print_number(args->level);
    console_print(")\n");
}

void handle_set_timer(const tool_set_timer_args *args, void *context) {
    (void)context;
    console_print("set_timer(minutes=");
    console_print_number(args->minutes);
    if (args->has_label) {
        console_print(", label=");
        console_print_untrusted(args->label.text, args->label.length);
    }
    console_print(")\n");
}

void handle_lock_door(void *context) {
    (void)context;
    console_print("lock_door()\n");
}
