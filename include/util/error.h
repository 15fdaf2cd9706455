/* An error is a value. Its kind picks the reply or the next step; whoever handles it logs it, once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    ERROR_NONE,
    ERROR_USAGE,      /* a wrong parameter, flag or setting */
    ERROR_UNREADABLE, /* syntax, charset, compression */
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_METHOD,
    ERROR_CONFLICT,
    ERROR_GONE,
    ERROR_TOO_LARGE,
    ERROR_MEDIA_TYPE,
    ERROR_INVALID, /* a row or a column */
    ERROR_RATE_LIMITED,
    ERROR_NO_KEYS, /* to verify a JWT with */
    ERROR_FULL,
    ERROR_STILL_RUNNING, /* a job, whose end decides the answer */
    ERROR_STOPPING,
    ERROR_SYSTEM,   /* a file or another resource of this machine */
    ERROR_DATABASE, /* PostgreSQL refused, or could not be reached */
} ErrorKind;

enum { ERROR_MESSAGE_SIZE = 768 };

typedef struct {
    ErrorKind kind;
    char sqlstate[6];                 /* empty where none applies */
    char message[ERROR_MESSAGE_SIZE]; /* says what went wrong and how to fix it; always valid UTF-8 */
    bool may_quote_row;               /* then the log gets only the prefixes and the code: see error_for_log */
    uint16_t prefix_size;             /* how many bytes of the message error_prefix has added */
} Error;

typedef struct {
    char text[ERROR_MESSAGE_SIZE];
} LogText;

/* All of these return false, so that a failing function can end with them. */
bool error_set(Error *err, ErrorKind kind, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* ERROR_INVALID, with the code that PostgreSQL would give. Its message may quote a row. */
bool error_invalid(Error *err, const char *sqlstate, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* ERROR_SYSTEM, with the text of errno appended. */
bool error_system(Error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "context: " before the message. The context must not quote a row. */
bool error_prefix(Error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The message without the part that may quote a row. This is the only way for an error into the log. */
LogText error_for_log(const Error *err);
