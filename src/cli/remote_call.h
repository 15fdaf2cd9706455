/* What the commands that call a running weir's admin routes share. */
#pragma once

#include "cli/command.h"
#include "client.h"

typedef struct {
    ClientOptions client;
    bool json;
    Micros timeout;
    int64_t limit;
    bool all;
    const char *set;
    Names rename, remove;
} RemoteOptions;

// clang-format off
#define REMOTE_FIELD(name, type) #name, type, offsetof(RemoteOptions, name)
#define REMOTE_SETTINGS CLIENT_SETTINGS, {REMOTE_FIELD(json, SETTING_BOOL), .help = "print weir's answer as it is"}
// clang-format on
#define ON_A_QUEUE .operands = "QUEUE", .min_operands = 1, .max_operands = 1, .options_size = sizeof(RemoteOptions)

extern const Setting REMOTE_PLAIN_SETTINGS[], REMOTE_LIST_SETTINGS[];

typedef struct {
    const RemoteOptions *options;
    const char *queue; /* NULL if none was named */
    ApiClient *client;
    Buffer target, body;
    Micros wait; /* how long weir may take over it */
    ApiReply reply;
    Error error;
} RemoteRequest;

/* `route` follows the path of the queue, where an operand names one. */
RemoteRequest remote_new(const Invocation *invocation, const char *route);
void remote_free(RemoteRequest *call);
DEFINE_SCOPED(RemoteRequest, remote_free)

/* Makes a parameter of each of these flags that was given, and tells whether any was. */
bool remote_add_flags(RemoteRequest *call, const Invocation *invocation, const Setting *flags);
/* With --json it prints the reply. */
bool remote_make(RemoteRequest *call, const char *method);
/* Prints unless --json was given. */
void remote_say(const RemoteRequest *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Prints the items of every page, up to --limit, or else `none`. */
ExitStatus remote_list(RemoteRequest *call, void (*add_item)(Buffer *out, const cJSON *item), const char *none);

/* Adds `before` and the member's text, made printable, if the object has it. */
void add_member(Buffer *out, const char *before, const cJSON *object, const char *name);
