/* Draws the progress bar, and prints notes without mixing the two. */
#include "progress.h"

#include "util/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static const char BAR[] = "########################";

ProgressLine progress_start(const char *name)
{
    return (ProgressLine){.name = name, .terminal = isatty(STDERR_FILENO), .started_at = clock_monotonic()};
}

void progress_show(ProgressLine *progress, double fraction, uint64_t rows)
{
    Micros now = clock_monotonic();
    if (!progress->terminal || (progress->shown && now - progress->drawn_at < 100 * MILLISECOND))
        return;
    progress_hide(progress);
    int width = sizeof BAR - 1;
    if (fraction >= 0)
        fprintf(stderr, "[%-*.*s] %3.0f%%  ", width, (int)(fraction * width), BAR, fraction * 100);
    fprintf(stderr, "%" PRIu64 " rows  %.0f rows/s", rows,
            (double)rows * (double)SECOND / (double)MAX(now - progress->started_at, 1));
    progress->shown = true;
    progress->drawn_at = now;
}

void progress_hide(ProgressLine *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

void progress_note(ProgressLine *progress, const char *format, ...)
{
    progress_hide(progress);
    fprintf(stderr, "%s: ", progress->name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}
