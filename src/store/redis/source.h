/* `source_list`: takes jobs from lists that other programs fill. */
#pragma once

#include "session.h"

/* Copies the list's name and the options into the arena. */
SourceList source_make(const char *list, const JobOptions *options, Arena *arena);
/* Moves one group from each list that has entries, and then sets `moved`. Fails only if the connection breaks. */
bool source_drain_all(Session *session, bool *moved, Error *err);
