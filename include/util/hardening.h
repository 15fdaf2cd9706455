/*
 * The build includes this before every source, to turn on glibc's checks of buffer sizes. A -D flag would clash with a
 * distribution's own level.
 */
#pragma once

#if defined __OPTIMIZE__ && !defined _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 2 /* NOLINT: the name is glibc's */
#endif
