/* What weir send shows of one file, on standard error: a bar if that is a terminal, and notes. */
#pragma once

#include "util/clock.h"

#include <stdbool.h>

typedef struct {
    const char *name;
    bool terminal, shown;
    Micros started_at, drawn_at;
} ProgressLine;

ProgressLine progress_start(const char *name);
/* `fraction` is from 0 to 1, or negative if it is unknown. */
void progress_show(ProgressLine *progress, double fraction, uint64_t rows);
void progress_hide(ProgressLine *progress);
/* Prints a line that begins with the file's name. */
void progress_note(ProgressLine *progress, const char *format, ...) __attribute__((format(printf, 2, 3)));
