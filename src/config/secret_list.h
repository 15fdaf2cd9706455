/* A source's secrets. Only a comma in the file's own text separates two: not one in a variable or a secret_file. */
#pragma once

#include "util/setting.h"

/* Splits the text as it was written, and then expands each part. Both fail with ERROR_USAGE, and quote nothing. */
bool secret_list_parse(Span written, Arena *arena, Names *secrets, Error *err);
/* One secret for each line that is not blank. */
bool secret_list_of_lines(Span text, Arena *arena, Names *secrets, Error *err);
