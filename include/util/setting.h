/* Tables of named, typed values: the keys of the configuration, flags, and the parameters of requests. */
#pragma once

#include "util/arena.h"
#include "util/buffer.h"
#include "util/clock.h"
#include "util/error.h"

typedef struct {
    const char **items;
    size_t count;
} Names;

/* Of a query; or a header. */
typedef struct {
    Span name, value;
} Parameter;

typedef struct {
    const Parameter *items;
    size_t count;
} Parameters;

typedef struct {
    const Micros *items;
    size_t count;
} Durations;

typedef struct {
    int64_t count; /* 0: no limit */
    Micros period;
} Rate;

/* The comments give the C type of the field. An empty text sets it to zero or NULL. */
typedef enum {
    SETTING_TEXT,      /* const char *, of at most `max` bytes if that is set */
    SETTING_NAMES,     /* Names, split at commas; "a,b" in double quotes is one */
    SETTING_BOOL,      /* bool */
    SETTING_CHOICE,    /* int or an enum: the index in `choices` */
    SETTING_COUNT,     /* int64_t */
    SETTING_SIZE,      /* int64_t, in bytes */
    SETTING_DURATION,  /* Micros; needs a unit */
    SETTING_SECONDS,   /* Micros; seconds unless it has a unit */
    SETTING_DURATIONS, /* Durations; seconds unless they have units */
    SETTING_RATE,      /* Rate, written as 20/s, 20/m or 20/h */
    SETTING_TIME,      /* Micros since 1970, written as in RFC 3339 */
} SettingType;

/* A table ends with an entry that has no name. */
typedef struct {
    const char *name;
    SettingType type;
    size_t offset;       /* of the field, in the struct that the table fills */
    const char *initial; /* the default, as a user would write it */
    const char *help;
    int64_t min, max;           /* max 0: no limit */
    const char *const *choices; /* ends with NULL; "" stands for the choice that means unset */
    bool (*check)(const char *text, Error *err);
} Setting;

const Setting *setting_find(const Setting *table, Span name);
/* For suggestions: updates `nearest` (NULL at first) if the table has a name that is more like `name`. */
void setting_nearest(const Setting *table, Span name, const char **nearest);
/* Sets every field that has a default. */
void settings_initialize(const Setting *table, void *target, Arena *arena);
/* Fails with ERROR_USAGE, naming the setting. What the field points to lives in the arena. */
bool setting_parse(const Setting *setting, void *target, Span text, Arena *arena, Error *err);
bool setting_is_zero(const Setting *setting, const void *source);
/* Adds a text that setting_parse reads back to the same value. */
void setting_format(const Setting *setting, const void *source, Buffer *out);

bool names_contain(Names names, const char *name);
bool names_equal(Names a, Names b);
Names names_copy(Names names, Arena *arena);
/* The value of the last header of this name, in any letter case. It has no data if there is none. */
Span header_find(Parameters headers, Span name);
