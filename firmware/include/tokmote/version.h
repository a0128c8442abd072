/* The library's release. Images and the wire protocol have versions of their own. */
#ifndef TOKMOTE_VERSION_H
#define TOKMOTE_VERSION_H

#define TKM_VERSION_MAJOR  0
#define TKM_VERSION_MINOR  1
#define TKM_VERSION_PATCH  0
#define TKM_VERSION_STRING "0.1.0"

/* For comparisons in #if: release 1.2.3 is 10203. */
#define TKM_VERSION (TKM_VERSION_MAJOR * 10000 + TKM_VERSION_MINOR * 100 + TKM_VERSION_PATCH)

#endif
