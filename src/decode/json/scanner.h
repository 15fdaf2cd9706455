/* A strict JSON scanner (RFC 8259) that yields spans of its input and changes nothing. */
#pragma once

#include "decode/decode.h"
#include "util/vector.h"

typedef struct {
    const char *at, *end;
    const char *problem; /* after a failure: what is wrong at `at` */
} Scanner;

typedef VECTOR(Field) Fields;

static inline Scanner scanner_of(Span text)
{
    return (Scanner){.at = text.data, .end = text.data + text.size};
}

/* Steps over blanks, and returns the next byte: NUL at the end. */
static inline char scan_blanks(Scanner *scanner)
{
    for (; scanner->at < scanner->end; scanner->at++)
        if (*scanner->at > ' ' || !is_blank(*scanner->at))
            return *scanner->at;
    return '\0';
}

static inline bool scan_fail(Scanner *scanner, const char *problem)
{
    scanner->problem = problem;
    return false;
}

/* Refuses a trailing comma. `next` is the first byte after the comma that is no blank. */
static inline bool scan_check_comma(Scanner *scanner, char next)
{
    return (next != ']' && next != '}') || scan_fail(scanner, "a comma stands before the closing bracket; remove it");
}

/*
 * Reads the next value, which is nested `depth` levels deep. Sets all of `field` but its name, and never clears
 * `unstorable`.
 */
bool scan_value(Scanner *scanner, int depth, Field *field);
/* Reads the object at the scanner's position. Keeps at most ROW_MAX_FIELDS + 1 members. */
bool scan_members(Scanner *scanner, Arena *arena, Fields *members);
/* Reads a member's key, which it decodes into the member's name, and the colon. */
bool scan_member_name(Scanner *scanner, Arena *arena, Field *member);
/* Reads the comma between two children of the array or object that `closer` ends. */
bool scan_separator(Scanner *scanner, char closer);
/*
 * Decodes the escapes in a string, without its quotes, that the scanner has accepted. A lone surrogate becomes U+FFFD.
 */
Span scan_unescape(Span string, Arena *arena);
/* Sets ERROR_UNREADABLE, with the scanner's problem and the text where it was found. Returns false. */
bool scan_error(const Scanner *scanner, Error *err);

/* The value of a hexadecimal digit, or -1. */
static inline int hex_value(char c)
{
    char lower = (char)(c | 0x20);
    return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}
