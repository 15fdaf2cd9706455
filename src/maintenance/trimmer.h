/* Trims spools from a thread of its own, because that waits for disks and Redis servers. */
#pragma once

#include "store/spool.h"

typedef struct Trimmer Trimmer;
typedef VECTOR(Spool *) SpoolsToTrim;

Trimmer *trimmer_start(void);
void trimmer_stop(Trimmer *trimmer);

/* Call it right after correcting the spools' positions. Takes over the list, which replaces one not yet begun. */
void trimmer_request(Trimmer *trimmer, SpoolsToTrim spools, Micros history);
