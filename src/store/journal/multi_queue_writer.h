/* The thread that stores multi-queue appends in the journals of a data directory. Any thread. */
#pragma once

#include "store/spool.h"
#include "syncer.h"

typedef struct MultiQueueWriter MultiQueueWriter;

/* Its thread starts with the first append. The syncer must have recovered the log. */
MultiQueueWriter *multi_queue_writer_new(Syncer *syncer, const char *data_dir);
/* After every journal is closed. */
void multi_queue_writer_free(MultiQueueWriter *writer);
void multi_queue_writer_add(MultiQueueWriter *writer, Append *first);
/* As wal_expire, for its own files of the log. */
void multi_queue_writer_expire(MultiQueueWriter *writer, Micros max_age);
