/* What a batch's function prints, gathered from the server's notices. */
#pragma once

#include "batch.h"

OutputCapture *capture_new(FlushHandler on_flush, void *context);
void capture_free(OutputCapture *capture);

/* Notices count from here to capture_stop, for the batch's candidates from `from` on. */
void capture_start(OutputCapture *capture, Batch *batch, size_t from, size_t count);
void capture_stop(OutputCapture *capture);
/* Forgets the lines since the last start: their rows will be run again. */
void capture_undo(OutputCapture *capture);
Output *capture_output(OutputCapture *capture);
void capture_clear(OutputCapture *capture);
