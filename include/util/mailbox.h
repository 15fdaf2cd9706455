/* Hands things to another thread, in order, without allocating. */
#pragma once

#include "util/bell.h"

#include <pthread.h>

typedef struct Mailbox Mailbox;

/* Part of whatever travels. Its sender leaves that alone until the letter is back in `reply_to`. */
typedef struct Letter {
    struct Letter *next;
    Mailbox *reply_to;
    void *sender;
} Letter;

typedef struct {
    Letter *first, *last;
} Letters;

struct Mailbox {
    Bell bell; /* rung by each delivery */
    pthread_mutex_t lock;
    Letters letters; /* under lock */
};

void letters_add(Letters *letters, Letter *letter);
/* Removes the first, or returns NULL. */
Letter *letters_take(Letters *letters);
/* Sends each letter back, with one ring for each run of letters to the same mailbox. */
void letters_return(Letters letters);
void letter_return(Letter *letter);

void mailbox_open(Mailbox *mailbox);
void mailbox_close(Mailbox *mailbox);
void mailbox_post(Mailbox *mailbox, Letter *letter);
Letters mailbox_collect(Mailbox *mailbox);
