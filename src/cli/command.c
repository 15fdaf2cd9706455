/* How any command ends on an error. */
#include "cli/command.h"

#include <stdio.h>

ExitStatus command_fail(const Error *err)
{
    fprintf(stderr, "weir: %s\n", err->message);
    return err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}
