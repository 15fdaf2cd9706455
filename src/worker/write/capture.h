/* What a batch's function prints, gathered from the server's notices. */
#pragma once

#include "db/groups.h"
#include "target/target.h"

typedef struct OutputCapture OutputCapture;

/* Takes flushed lines, to be stored while their batch still runs. It copies them. */
typedef void (*FlushHandler)(void *context, const OutputLine *line);

OutputCapture *capture_new(FlushHandler on_flush, void *context);
void capture_free(OutputCapture *capture);

/* Notices count from here to capture_stop, for a target_write of these rows. */
void capture_start(OutputCapture *capture, Pg *pg, const TargetRow *rows, size_t count);
void capture_stop(Pg *pg);
/* capture_undo forgets the lines since the last mark: their rows will be run again. */
void capture_mark(OutputCapture *capture);
void capture_undo(OutputCapture *capture);

Output *capture_output(OutputCapture *capture);
void capture_clear(OutputCapture *capture);
