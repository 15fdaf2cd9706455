/* Prints and counts the findings of `weir check`. */
#include "inspection.h"

#include <stdarg.h>
#include <stdio.h>

void inspection_begin(Inspection *inspection, const char *part, const char *name)
{
    inspection->part = part;
    inspection->name = name;
}

void inspection_say(Inspection *inspection, Severity severity, const char *format, ...)
{
    static const char *const LABELS[] = {"ok", "warning", "problem"};
    inspection->counts[severity]++;
    printf("%-9s%s%s%s: ", LABELS[severity], inspection->part, inspection->name ? " " : "",
           inspection->name ? inspection->name : "");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    fflush(stdout);
}

bool inspection_expect(Inspection *inspection, bool passed, const Error *err)
{
    if (!passed)
        inspection_say(inspection, SEVERITY_PROBLEM, "%s", err->message);
    return passed;
}
