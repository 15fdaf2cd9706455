/* Errors as RFC 9457 describes them. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#define PROBLEM_TYPE "application/problem+json"
#define PROBLEM_RETRY_SECONDS "1"

typedef struct {
    int status;
    const char *code;
} ProblemKind;

ProblemKind problem_kind(ErrorKind kind);
/* `row_errors` is empty, or the items of `errors`. */
void problem_print(ProblemKind kind, const char *detail, Span row_errors, Buffer *out);
/* A whole reply that ends its connection, for the moments at which libmicrohttpd cannot send one. Counts it too. */
void problem_print_reply(ProblemKind kind, const char *detail, Buffer *out);
