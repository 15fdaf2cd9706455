/* Finds the narrowest type that takes all the values of a column, and changes none of them. */
#pragma once

#include "decode/decode.h"

enum { GUESS_READINGS = 6 };

/* Zero has seen no value. Its size does not grow. */
typedef struct {
    unsigned ruled_out[GUESS_READINGS]; /* for each of READINGS in guess.c, a bit for each type */
    unsigned null_words;                /* a bit for each word seen, such as NA or NULL */
    bool has_values, has_cells, has_containers;
    bool looks_rounded;
    char stray[48]; /* the first word that fits no type, such as Total; `ruled_out` leaves it out */
} TypeGuess;

/* The arena is scratch space. */
void guess_add(TypeGuess *guess, const Field *field, const JobOptions *options, Arena *arena);
void guess_merge(TypeGuess *into, const TypeGuess *from);
/* Whether a type narrower than text fits, perhaps only with a setting. */
bool guess_has_type(const TypeGuess *guess);
/* The type's name in SQL. If a setting would allow a narrower one, or the values look damaged, `note` says so. */
const char *guess_type(const TypeGuess *guess, Buffer *note);
