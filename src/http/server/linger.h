/*
 * Closes sockets whose peers may still be sending. Closing one with unread bytes resets it, and most clients would
 * then see a broken pipe in place of the refusal that they were sent. So a thread reads on for a moment.
 */
#pragma once

typedef struct Linger Linger;

/* It never holds more descriptors than this. */
enum { LINGER_MAX_SOCKETS = 64 };

Linger *linger_start(void);
void linger_stop(Linger *linger);
/* Any thread. Keeps a copy of the descriptor, if there is room. */
void linger_keep(Linger *linger, int fd);
