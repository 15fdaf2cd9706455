/* What a batch's function prints, gathered from the server's notices. */
#pragma once

#include "batch.h"

Transcript *transcript_new(FlushHandler on_flush, void *context);
void transcript_free(Transcript *transcript);

/* Notices count from here to transcript_stop, for the batch's candidates from `from` on. */
void transcript_start(Transcript *transcript, Batch *batch, size_t from, size_t count);
void transcript_stop(Transcript *transcript);
/* Forgets the lines since the last start: their rows will be run again. */
void transcript_undo(Transcript *transcript);
Output *transcript_output(Transcript *transcript);
void transcript_clear(Transcript *transcript);
