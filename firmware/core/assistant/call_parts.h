/* The parts of the call reader that only some tools or formats need. An export for an assistant
 * leaves out those that it does not use. Define TOKMOTE_CALL_PARTS as 7 to build them all. */
#ifndef TKM_CALL_PARTS_H
#define TKM_CALL_PARTS_H

#define TKM_PART_DOUBLES            0x1u
#define TKM_PART_JSON_TEXT          0x2u
#define TKM_PART_SEPARATE_ARGUMENTS 0x4u /* between tags, or as in a Python call */

#ifndef TOKMOTE_CALL_PARTS
#define TOKMOTE_CALL_PARTS 7
#endif

#define TKM_IS_BUILT(parts) (((parts) & (TOKMOTE_CALL_PARTS)) == (parts))

#endif
