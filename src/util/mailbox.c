#include "util/mailbox.h"

#include "util/memory.h"

static void join(Letters *letters, Letters more)
{
    *(letters->last ? &letters->last->next : &letters->first) = more.first;
    letters->last = more.last;
    more.last->next = NULL;
}

static void deliver(Mailbox *mailbox, Letters letters)
{
    LOCKED(&mailbox->lock); /* over the ring too: the owner may close the mailbox once it has its letters */
    join(&mailbox->letters, letters);
    bell_ring(&mailbox->bell);
}

void letters_add(Letters *letters, Letter *letter)
{
    join(letters, (Letters){letter, letter});
}

Letter *letters_take(Letters *letters)
{
    Letter *letter = letters->first;
    if (letter && !(letters->first = letter->next))
        letters->last = NULL;
    return letter;
}

void letters_return(Letters letters)
{
    while (letters.first) {
        Letters run = {letters.first, letters.first};
        while (run.last->next && run.last->next->reply_to == run.first->reply_to)
            run.last = run.last->next;
        letters.first = run.last->next;
        deliver(run.first->reply_to, run);
    }
}

void letter_return(Letter *letter)
{
    mailbox_post(letter->reply_to, letter);
}

void mailbox_open(Mailbox *mailbox)
{
    *mailbox = (Mailbox){.lock = PTHREAD_MUTEX_INITIALIZER};
    bell_open(&mailbox->bell);
}

void mailbox_close(Mailbox *mailbox)
{
    bell_close(&mailbox->bell);
}

void mailbox_post(Mailbox *mailbox, Letter *letter)
{
    deliver(mailbox, (Letters){letter, letter});
}

Letters mailbox_collect(Mailbox *mailbox)
{
    LOCKED(&mailbox->lock);
    Letters letters = mailbox->letters;
    mailbox->letters = (Letters){0};
    return letters;
}
