/* A blocking connection to a Redis server, with timeouts. One thread at a time. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <hiredis/hiredis.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Connection Connection;
DEFINE_AUTO(redisReply, freeReplyObject)

/* Fails with ERROR_USAGE. No message quotes the URL, which may hold a password. */
bool connection_check_url(const char *url, Error *err);
/* ERROR_USAGE: the URL is wrong, or the server refused its user, password or database. */
Connection *connection_open(const char *url, Error *err);
void connection_close(Connection *connection);
DEFINE_AUTO(Connection, connection_close)
/* Then it is of no more use, and the last command may or may not have been carried out. */
bool connection_is_broken(const Connection *connection);

/* A command's words, with their count. */
#define WORDS(...) (const Span[]){__VA_ARGS__}, sizeof((const Span[]){__VA_ARGS__}) / sizeof(Span)

/* A word that lasts to the end of the block. */
#define NUMBER(value) connection_number((char[24]){0}, (uint64_t)(value))
Span connection_number(char digits[24], uint64_t value);

/* Queues a command. It is sent when a reply is asked for. */
void connection_send(Connection *connection, const Span *words, size_t count);
/* An error reply is a failure too: ERROR_FULL if the server is out of memory, else ERROR_SYSTEM. */
redisReply *connection_receive(Connection *connection, Error *err);
redisReply *connection_call(Connection *connection, const Span *words, size_t count, Error *err);
/* Runs lanes.lua. The words are the catalog's key, the operation and its arguments. */
redisReply *connection_run(Connection *connection, const Span *words, size_t count, Error *err);

/* Empty unless it is a string. */
Span reply_text(const redisReply *reply);
/* Reads numbers that stand apart by spaces. Returns whether there were that many. */
bool reply_numbers(const char *text, uint64_t *numbers, size_t count);
