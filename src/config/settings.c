/* The keys of each section. NAME_file sets the same field as NAME, from the content of a file. */
#include "config/config.h"

#include "auth/jwks.h"
#include "variables.h"

#include <libpq-fe.h>

#define SERVER(name, type) #name, type, offsetof(ServerConfig, name)
#define QUEUE(name, type) #name, type, offsetof(QueueConfig, name)
#define CATEGORY(name, type) #name, type, offsetof(CategoryConfig, name)
#define REDIS(name, type) #name, type, offsetof(RedisConfig, name)
#define TOKEN(name, type) #name, type, offsetof(TokenConfig, name)
#define RETRY(name, type) #name, type, offsetof(QueueConfig, job.name)
#define SCHEDULE(name, type) #name, type, offsetof(ScheduleConfig, name)
#define SOURCE(name, type) #name, type, offsetof(SourceConfig, name)
#define FILE_OF(Struct, name) #name "_file", SETTING_TEXT, offsetof(Struct, name), NULL, "a file that holds " #name
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

enum { KIB = 1 << 10, GIB = 1 << 30, MAX_WORKERS = 1024 };
/* The minimums of Standard Webhooks and of RFC 7518. */
enum { MIN_WEBHOOK_KEY_BYTES = 24, MIN_JWT_SECRET_BYTES = 32 };

/* The messages of these checks never quote the value, which may hold a secret. */

static bool begins_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0 && text[strlen(start)];
}

static bool check_database(const char *text, Error *err)
{
    if (!strchr(text, '=') && !strstr(text, "://"))
        return true; /* a database's name */
    PQconninfoOption *options = PQconninfoParse(text, NULL);
    bool valid = options != NULL;
    PQconninfoFree(options);
    return valid || error_set(err, ERROR_USAGE,
                              "libpq cannot read database; write postgresql://user:password@host:5432/name, with "
                              "special characters percent-encoded, or host=... dbname=...");
}

static bool check_bearer(const char *text, Error *err)
{
    for (const char *c = text; *c; c++)
        if (*c <= ' ' || *c > '~')
            return error_set(err, ERROR_USAGE, "a token must be ASCII without blanks, to fit an HTTP header");
    return variables_check_secret(text, err);
}

static bool check_category(const char *text, Error *err)
{
    return config_name_is_valid(span_of(text)) ||
           error_set(err, ERROR_USAGE, "category must be a name: " CONFIG_NAME_RULE);
}

static bool check_redis_url(const char *text, Error *err)
{
    static const char *const STARTS[] = {"redis://",           "rediss://",        "redis+sentinel://",
                                         "rediss+sentinel://", "redis+cluster://", "rediss+cluster://"};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (begins_with(text, STARTS[i]))
            return true;
    return error_set(err, ERROR_USAGE,
                     "url must be redis://[user:password@]host[:port][/database], redis+sentinel://host:port,.../name "
                     "or redis+cluster://host:port,..., each with rediss for TLS");
}

static bool check_http_url(const char *text, Error *err)
{
    return ((begins_with(text, "http://") || begins_with(text, "https://")) && !strpbrk(text, " \t")) ||
           error_set(err, ERROR_USAGE, "the url must begin with http:// or https:// and hold no blanks");
}

static bool check_jwks_url(const char *text, Error *err)
{
    return check_http_url(text, err) &&
           (jwks_url_is_safe(text) ||
            error_set(err, ERROR_USAGE,
                      "beyond loopback, jwks_url must be a valid URL with https, or others could answer with their own "
                      "keys; write jwks_url = https://..."));
}

static bool check_jwt_secret(const char *text, Error *err)
{
    if (!variables_check_secret(text, err))
        return false;
    return strlen(text) >= MIN_JWT_SECRET_BYTES ||
           error_set(err, ERROR_USAGE,
                     "jwt_secret has fewer than %d bytes, so it can be guessed from any JWT; write "
                     "jwt_secret = ${JWT_SECRET}, with one from `openssl rand -hex 32` that also signs the JWTs",
                     MIN_JWT_SECRET_BYTES);
}

static bool check_webhook_secret(const char *text, Error *err)
{
    static const char PREFIX[] = "whsec_";
    if (strncmp(text, PREFIX, strlen(PREFIX)) == 0) {
        const char *key = text + strlen(PREFIX);
        size_t digits = strspn(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
        size_t padding = strspn(key + digits, "=");
        if (digits && !key[digits + padding] && padding < 3 && (digits + padding) % 4 == 0)
            return digits * 3 / 4 >= MIN_WEBHOOK_KEY_BYTES ||
                   error_set(err, ERROR_USAGE,
                             "secret has a key of fewer than %d bytes, so it can be guessed; make the line with: "
                             "echo secret = whsec_$(openssl rand -base64 32)",
                             MIN_WEBHOOK_KEY_BYTES);
    }
    return error_set(err, ERROR_USAGE,
                     "secret must be whsec_ and a key in base64; make one with: echo whsec_$(openssl rand -base64 32)");
}

static bool check_redirect(const char *text, Error *err)
{
    return ((begins_with(text, "http://") || begins_with(text, "https://") || text[0] == '/') &&
            !strpbrk(text, " \t")) ||
           error_set(err, ERROR_USAGE, "redirect must begin with http://, https:// or / and hold no blanks");
}

const char *const STORE_NAMES[STORE_KINDS + 1] = {"journal", "memory", "redis", "postgres"};
const char *const MISSED_NAMES[] = {"once", "skip", NULL};
const char *const MODE_NAMES[WRITE_MODES + 1] = {"insert", "skip_duplicates", "upsert", "update", "delete"};

const Setting SERVER_SETTINGS[] = {
    {SERVER(listen, SETTING_TEXT), "127.0.0.1:8080", "the address and port; port 0 picks a free one"},
    {SERVER(data_dir, SETTING_TEXT), "weir-data", "the directory of the journal"},
    {SERVER(database, SETTING_TEXT), NULL, "a libpq URL or keyword string", .check = check_database},
    {FILE_OF(ServerConfig, database), .check = check_database},
    {SERVER(db_connections, SETTING_COUNT), "8", "the most connections that this process opens to PostgreSQL", 2,
     MAX_WORKERS},
    {SERVER(auto_migrate, SETTING_BOOL), "true", "create or upgrade the weir schema"},
    {SERVER(max_clients, SETTING_COUNT), "20000", "open HTTP connections", 1, 10000000},
    {SERVER(max_body, SETTING_SIZE), "16MiB", "the largest body, after decompression", 1, GIB},
    {SERVER(body_budget, SETTING_SIZE), "256MiB", "memory for all the bodies in flight", 1},
    {SERVER(request_timeout, SETTING_DURATION), "30s", "from a request's first byte to its last", MILLISECOND, DAY},
    {SERVER(http_threads, SETTING_COUNT), NULL, "threads that serve HTTP (default: half the cores)", 1, 256},
    {SERVER(retain, SETTING_DURATION), "10m", "how long written jobs are kept, for replay after a failover"},
    {SERVER(history, SETTING_DURATION), "7d", "how long a job's id can be looked up", MILLISECOND},
    {SERVER(shutdown_delay, SETTING_DURATION), "0s",
     "at a stop, how long /readyz fails while requests are still taken"},
    {SERVER(hand_over, SETTING_BOOL), "true", "at a stop, move rows that cannot be written to PostgreSQL"},
    {SERVER(drain_timeout, SETTING_DURATION), "20s", "how long a stop may spend on the backlog"},
    {SERVER(idle_step, SETTING_DURATION), "5ms", "each empty poll waits this much longer", MILLISECOND, HOUR},
    {SERVER(idle_max, SETTING_DURATION), "100ms", "the longest wait between polls", MILLISECOND, HOUR},
    {SERVER(worker_idle, SETTING_DURATION), "10s", "a worker that is idle for this long stops", MILLISECOND},
    {SERVER(max_jobs, SETTING_COUNT), NULL, "workers restart after this many jobs"},
    {SERVER(max_time, SETTING_DURATION), NULL, "workers restart after this long"},
    {SERVER(max_memory, SETTING_SIZE), NULL, "past this the process stops cleanly, with status 12"},
    {SERVER(admin_token, SETTING_TEXT), NULL, "the token for the control routes", .check = check_bearer},
    {FILE_OF(ServerConfig, admin_token), .check = check_bearer},
    {SERVER(allow_anonymous, SETTING_BOOL), "false", "listen beyond loopback with no token at all"},
    {SERVER(cors_origins, SETTING_NAMES), NULL, "the origins whose web pages may call weir, or *"},
    {SERVER(trusted_proxies, SETTING_NAMES), NULL, "addresses and networks whose X-Forwarded-For is believed"},
    {SERVER(tls_cert, SETTING_TEXT), NULL, "a PEM file with the certificate and its chain"},
    {SERVER(tls_key, SETTING_TEXT), NULL, "a PEM file with the private key"},
    {SERVER(log_level, SETTING_CHOICE), "info", "debug, info, warning or error",
     CHOICES("debug", "info", "warning", "error")},
    {SERVER(log_format, SETTING_CHOICE), "text", "text or json", CHOICES("text", "json")},
    {SERVER(request_log, SETTING_CHOICE), "refused", "which requests get a line in the log: refused, all or none",
     CHOICES("refused", "all", "none")},
    {0},
};

const Setting QUEUE_SETTINGS[] = {
    {QUEUE(table, SETTING_TEXT), NULL, "the table that takes the rows"},
    {QUEUE(function, SETTING_TEXT), NULL, "the function that takes each row, as jsonb or as its arguments"},
    {QUEUE(url, SETTING_TEXT), NULL, "the endpoint that is sent the rows", .check = check_http_url},
    {QUEUE(secret, SETTING_TEXT), NULL, "signs the requests to url", .check = check_webhook_secret},
    {FILE_OF(QueueConfig, secret), .check = check_webhook_secret},
    {QUEUE(concurrency, SETTING_COUNT), "8", "the most requests to url at once, from all processes", 1, 1000},
    {QUEUE(rate, SETTING_RATE), NULL, "the most requests to url in a time, from all processes"},
    {QUEUE(timeout, SETTING_DURATION), "15s", "the longest request to url", MILLISECOND, DAY},
    {QUEUE(rows_per_request, SETTING_COUNT), "1", "the most rows of a job in one request to url", 1, 10000},
    {QUEUE(columns, SETTING_NAMES), NULL, "the columns that clients may set"},
    {QUEUE(mode, SETTING_CHOICE), "insert", "how rows are written", .choices = MODE_NAMES},
    {QUEUE(conflict, SETTING_NAMES), NULL, "the columns that make two rows the same"},
    {QUEUE(increment, SETTING_NAMES), NULL, "columns that an upsert or an update adds to"},
    {QUEUE(version_column, SETTING_TEXT), NULL, "a row changes the stored one only if this is not lower"},
    {QUEUE(delete_when, SETTING_TEXT), NULL, "in an upsert, a row in which this key is true, or a time, deletes"},
    {QUEUE(allow_identity, SETTING_BOOL), "false", "rows may set an identity column that is GENERATED ALWAYS"},
    {QUEUE(returning, SETTING_NAMES), NULL, "the columns that a request with wait gets back; for a function, result"},
    {QUEUE(store, SETTING_CHOICE), "journal", "where jobs wait", .choices = STORE_NAMES},
    {QUEUE(capacity, SETTING_SIZE), NULL, "the most bytes of pending jobs", KIB},
    {QUEUE(when_full, SETTING_CHOICE), "reject", "what a full queue does with a request", CHOICES("reject", "drop")},
    {QUEUE(category, SETTING_TEXT), NULL, "the pool of workers", .check = check_category},
    {QUEUE(workers, SETTING_COUNT), NULL, "how many may write at once", 1, MAX_WORKERS},
    {QUEUE(priority, SETTING_COUNT), "0", "the higher queue of a category gets its next free worker", -1000000,
     1000000},
    {QUEUE(ordered, SETTING_BOOL), NULL, "write in the order accepted"},
    {QUEUE(shard_by, SETTING_TEXT), NULL, "the column hashed onto the ring"},
    {QUEUE(source_list, SETTING_TEXT), NULL, "a Redis list that other programs push rows to"},
    {QUEUE(batch_rows, SETTING_COUNT), "10000", "the most rows in a batch", 1, 10000000},
    {QUEUE(rest, SETTING_DURATION), "0ms", "the pause after each batch", 0, DAY},
    {QUEUE(lock_timeout, SETTING_DURATION), "5s", "the longest wait for a lock", MILLISECOND, DAY},
    {QUEUE(statement_timeout, SETTING_DURATION), "60s", "the longest statement", 2 * MILLISECOND, DAY},
    {QUEUE(on_failure, SETTING_TEXT), NULL, "the [callback] for each job with failed rows"},
    {QUEUE(failed_retention, SETTING_DURATION), NULL, "failed rows are forgotten after this long", MILLISECOND},
    {QUEUE(partition_wait, SETTING_DURATION), "3d", "how long a row waits for its partition before it fails"},
    {QUEUE(idempotency_window, SETTING_DURATION), "24h", "how long an Idempotency-Key is remembered", MILLISECOND},
    {QUEUE(aliases, SETTING_NAMES), NULL, "other names for columns, as plan:tier"},
    {QUEUE(extra_column, SETTING_TEXT), NULL, "a jsonb column that gathers unknown keys"},
    {QUEUE(received_at, SETTING_TEXT), NULL, "a column for the time of acceptance"},
    {0},
};

const Setting CATEGORY_SETTINGS[] = {
    {CATEGORY(default_workers, SETTING_COUNT), NULL, "for a queue that does not say", 1, MAX_WORKERS},
    {CATEGORY(max_workers, SETTING_COUNT), NULL, "the most for one queue", 1, MAX_WORKERS},
    {CATEGORY(max_active_workers, SETTING_COUNT), NULL, "the most for the category", 1, MAX_WORKERS},
    {0},
};

const Setting REDIS_SETTINGS[] = {
    {REDIS(url, SETTING_TEXT), "redis://127.0.0.1:6379", "the server", .check = check_redis_url},
    {FILE_OF(RedisConfig, url), .check = check_redis_url},
    {REDIS(draining, SETTING_BOOL), "false", "take no new jobs"},
    {REDIS(ca_file, SETTING_TEXT), NULL, "a PEM file with the authorities to trust for rediss://"},
    {REDIS(replicas, SETTING_COUNT), NULL, "how many replicas must have a job before its 202", 0, 100},
    {REDIS(allow_loss, SETTING_BOOL), "false", "take jobs though the server cannot make them durable"},
    {0},
};

const Setting TOKEN_SETTINGS[] = {
    {TOKEN(secret, SETTING_TEXT), NULL, "what the client sends", .check = check_bearer},
    {FILE_OF(TokenConfig, secret), .check = check_bearer},
    {TOKEN(jwt_secret, SETTING_TEXT), NULL, "takes JWTs that are signed with this, by HS256",
     .check = check_jwt_secret},
    {FILE_OF(TokenConfig, jwt_secret), .check = check_jwt_secret},
    {TOKEN(jwt_key_file, SETTING_TEXT), NULL, "takes JWTs that the public keys in this file verify"},
    {TOKEN(jwks_url, SETTING_TEXT), NULL, "takes JWTs that the keys at this URL verify", .check = check_jwks_url},
    {TOKEN(issuer, SETTING_TEXT), NULL, "what a JWT's iss must be"},
    {TOKEN(audience, SETTING_NAMES), NULL, "a JWT's aud must have one of these"},
    {TOKEN(rate, SETTING_RATE), NULL, "the most requests in a time, to each process"},
    {TOKEN(burst, SETTING_COUNT), NULL, "the most requests at once", 1, 1000000000},
    {TOKEN(rate_by, SETTING_CHOICE), "token", "who shares the rate", CHOICES("token", "ip", "subject")},
    {TOKEN(may, SETTING_NAMES), "post", "what it may do: post, metrics, read, control"},
    {TOKEN(queues, SETTING_NAMES), "*", "the queues that it may use"},
    {TOKEN(sources, SETTING_NAMES), NULL, "the sources that it may post to"},
    {TOKEN(parameters, SETTING_NAMES), NULL, "the parameters of a request that it may set"},
    {TOKEN(public, SETTING_BOOL), "false", "it can only post, and may come in a URL"},
    {0},
};

const Setting SCHEDULE_SETTINGS[] = {
    {SCHEDULE(queue, SETTING_TEXT), NULL, "the queue that gets the jobs"},
    {SCHEDULE(cron, SETTING_TEXT), NULL, "the times, as in a crontab"},
    {SCHEDULE(every, SETTING_DURATION), NULL, "in place of cron: the time between jobs", 100 * MILLISECOND, 366 * DAY},
    {SCHEDULE(time_zone, SETTING_TEXT), NULL, "the zone of cron's times", .max = 64, .check = time_zone_check},
    {SCHEDULE(row, SETTING_TEXT), "{}", "each job's row, as JSON"},
    {SCHEDULE(missed, SETTING_CHOICE), "once", "what an outage leaves to do", .choices = MISSED_NAMES},
    {0},
};

const Setting CALLBACK_SETTINGS[] = {
    {QUEUE(function, SETTING_TEXT), NULL, "f(rows jsonb, info jsonb) returns boolean"},
    {QUEUE(url, SETTING_TEXT), NULL, "a webhook", .check = check_http_url},
    {QUEUE(secret, SETTING_TEXT), NULL, "signs the webhook", .check = check_webhook_secret},
    {FILE_OF(QueueConfig, secret), .check = check_webhook_secret},
    {RETRY(max_attempts, SETTING_COUNT), "10", "tries before it has failed permanently", 1, 1000000},
    {RETRY(backoff, SETTING_DURATIONS), "1s,5s,30s,5m,30m,2h", "waits between tries; the last one repeats"},
    {QUEUE(timeout, SETTING_DURATION), "15s", "the longest try", MILLISECOND, DAY},
    {0},
};

const Setting SOURCE_SETTINGS[] = {
    {SOURCE(queue, SETTING_TEXT), NULL, "the queue that takes the rows"},
    {SOURCE(path, SETTING_NAMES), NULL, "where senders post"},
    {SOURCE(format, SETTING_CHOICE), NULL, "how to read the body, whatever its Content-Type",
     CHOICES("", "json", "ndjson", "csv", "tsv", "form", "cloudevents", "segment", "splunk", "otlp", "loki",
             "prometheus")},
    {SOURCE(max_body, SETTING_SIZE), NULL, "the largest body, in place of the server's max_body", 1, GIB},
    {SOURCE(rows, SETTING_TEXT), NULL, "the path to the rows in each JSON value"},
    {SOURCE(when, SETTING_TEXT), NULL, "a condition that rows must meet to be taken"},
    {SOURCE(other_keys, SETTING_CHOICE), "match", "what becomes of a row's other keys", CHOICES("match", "drop")},
    {SOURCE(key, SETTING_TEXT), NULL, "a selector for the idempotency key"},
    {SOURCE(token, SETTING_TEXT), NULL, "a selector for where else the sender puts its token"},
    {SOURCE(owner, SETTING_NAMES), NULL, "the columns that say whose a row is, or none"},
    {SOURCE(verify, SETTING_CHOICE), NULL, "how the sender signs", .choices = SIGNATURE_SCHEME_NAMES},
    {SOURCE(signature_header, SETTING_TEXT), NULL, "for verify = hmac: the header with the signature", .max = 128},
    {SOURCE(secret, SETTING_NAMES), NULL, "the secrets with which a body may be signed"},
    {"secret_file", SETTING_NAMES, offsetof(SourceConfig, secret), NULL, "files that hold secrets"},
    {SOURCE(reply, SETTING_COUNT), NULL, "the status for a request that is accepted", 200, 299},
    {SOURCE(reply_body, SETTING_TEXT), NULL, "the body of that reply"},
    {SOURCE(reply_type, SETTING_TEXT), NULL, "its Content-Type", .max = 128},
    {SOURCE(redirect, SETTING_TEXT), NULL, "where a browser goes after it has sent a form", .max = 512,
     .check = check_redirect},
    {SOURCE(wait, SETTING_SECONDS), NULL, "answer once the job has ended", .max = HOUR},
    {SOURCE(dry_run, SETTING_BOOL), "false", "check the rows, and store nothing"},
    {0},
};
