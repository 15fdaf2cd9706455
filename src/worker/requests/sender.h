/*
 * The requests that this process has leased for one URL queue. A sender starts them as its slots come free, keeps their
 * answers, and says when it needs its next exchange with PostgreSQL (lease_exchange.c). Any thread.
 */
#pragma once

#include "db/requests.h"
#include "queue/process.h"
#include "url_request.h"

/* The senders of a process. */
typedef struct Senders Senders;

Senders *senders_new(Process *process);
/* Aborts the requests that are under way. No exchange may be running, and none may follow. */
void senders_halt(Senders *senders);
void senders_free(Senders *senders);
/* Made at the first call, and kept as long as the others. */
Sender *senders_get(Senders *senders, Queue *queue);
/* While suspended, no request starts. */
void senders_suspend(Senders *senders, bool suspended);
/* None has a request, or an answer that is not recorded. */
bool senders_are_idle(Senders *senders);
/* Call it about twice a second, on a connection that no slow batch can occupy. */
bool senders_renew_leases(Senders *senders, Pg *pg, Error *err);

/* Requests that nobody has leased are due at that time. True if that is earlier than was known. */
bool sender_note_due(Sender *sender, Micros run_at);

typedef struct {
    Micros exchange_at; /* monotonic; NEVER if it needs none */
    bool has_requests;  /* leased ones */
    bool has_due;       /* others are due, and it may lease them */
} SenderState;

/* The sender of a queue that no longer has a url only finishes what it has. */
SenderState sender_state(Sender *sender, bool has_url);

typedef VECTOR(UrlRequest *) UrlRequests;

typedef struct {
    UrlRequests ended; /* answered, or given back unsent; the sender owns them */
    LeaseTerms terms;
    RequestLease lease;
    UrlRequests added;              /* made from the lease */
    Micros leased_at, committed_at; /* monotonic: just before the lease was asked for, and once it held */
} LeaseExchange;

/*
 * One exchange at a time. It goes by this view, which the sender owns: the current one or, once the queue has left the
 * configuration, the last that had it. NULL if there is none.
 */
const QueueView *sender_update_view(Sender *sender);
LeaseExchange sender_begin_exchange(Sender *sender, bool is_paused);
/* Takes the added requests. After a failure the ended ones come again in the next exchange. */
void sender_end_exchange(Sender *sender, LeaseExchange *exchange, bool is_committed);
