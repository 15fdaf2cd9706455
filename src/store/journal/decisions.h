/* A journal lane's pages of decisions: the files decisions-NUMBER in its directory. They are never synced. */
#pragma once

#include "journal.h"

/* The driver's. */
bool journal_append_decisions(Spool *spool, DecisionPage page, Span bytes, Error *err);
bool journal_read_decisions(Spool *spool, DecisionPage page, Buffer *bytes, Error *err);
/* Removes the pages that have only jobs before the number `oldest`. */
void journal_trim_decisions(const JournalLane *lane, uint64_t oldest);
