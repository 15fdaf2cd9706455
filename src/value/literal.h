/* The items inside PostgreSQL's notations for arrays, ranges and composite values. */
#pragma once

#include "kinds.h"

/* Adds the item in double quotes, as all these notations and hstore's read it. */
void literal_add_item(Buffer *out, Span item);
/*
 * Removes one item, up to any of the `stops` outside quotes, and unescapes it. The item has no data if it stands for
 * NULL: the word in an array, and elsewhere nothing at all. False if no stop follows.
 */
bool literal_take_item(Span *text, const char *stops, bool in_array, Arena *arena, Span *item);
/* The item as a field, to be converted by the rules of the column's type. */
Field literal_field(const Column *column, Span item);
/* Converts a bound of a range or a field of a composite value, and adds it. NULL adds nothing. */
bool literal_add_part(Conversion *whole, ConvertInner *convert, const Column *part, const Field *field, Buffer *out);
