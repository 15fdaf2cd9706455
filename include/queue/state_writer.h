/* Saves state files in the data directory from a thread of its own, so that a disk that hangs holds up nobody. */
#pragma once

#include "queue/process.h"

StateWriter *state_writer_start(Stores *stores);
/* Tries once more to save what is left. */
void state_writer_stop(StateWriter *writer);

/* Any thread. Copies both. The latest content of a name wins, and one that cannot be saved is tried again. */
void state_writer_save(StateWriter *writer, const char *name, Span content);
