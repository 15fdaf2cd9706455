/* The tables of job options, and the form in which they are stored. */
#include "job/options.h"

#include "job/job.h"
#include "job/request_ids.h"
#include "util/file.h"
#include "util/text.h"

#include <sys/stat.h>
#include <xxhash.h>

#define FIELD(name, type) #name, type, offsetof(JobOptions, name)
#define CHOICES(...)                                                                                                   \
    .choices = (const char *const[])                                                                                   \
    {                                                                                                                  \
        __VA_ARGS__, NULL                                                                                              \
    }

/* Accepts only zone names, because PostgreSQL would read an offset such as +8 with the opposite sign. */
bool time_zone_check(const char *name, Error *err)
{
    struct stat status;
    if (strcasecmp(name, "UTC") == 0 ||
        (!strchr(name, '.') && name[0] >= 'A' && name[0] <= 'Z' &&
         stat(file_path("/usr/share/zoneinfo", name).text, &status) == 0 && S_ISREG(status.st_mode)))
        return true;
    return error_set(err, ERROR_USAGE,
                     "time_zone must be a name from the tz database, such as Asia/Shanghai, not \"%s\"",
                     text_excerpt(span_of(name)).text);
}

static bool check_group(const char *text, Error *err)
{
    return uuid_is_valid(span_of(text)) ||
           error_set(err, ERROR_USAGE, "group must be an id that POST /v1/groups gave, not \"%s\"",
                     text_excerpt(span_of(text)).text);
}

const Setting JOB_DEFAULT_SETTINGS[] = {
    {FIELD(on_invalid, SETTING_CHOICE), .help = "keep: invalid rows become failed rows, and the rest go on",
     CHOICES("reject", "keep")},
    {FIELD(max_attempts, SETTING_COUNT), .help = "tries for a row with a transient error", .min = 1, .max = 1000000},
    {FIELD(backoff, SETTING_DURATIONS), .help = "waits between tries; the last one repeats"},
    {FIELD(epoch_unit, SETTING_CHOICE), .help = "the unit of a number sent for a timestamp",
     CHOICES("", "s", "ms", "us", "ns")},
    {FIELD(time_zone, SETTING_TEXT), .help = "the zone of a time that names none", .max = 64, .check = time_zone_check},
    {FIELD(date_order, SETTING_CHOICE), .help = "how to read 01/02/2026", CHOICES("", "dmy", "mdy")},
    {FIELD(decimal, SETTING_CHOICE), .help = "the decimal mark of numbers in text", CHOICES("", "point", "comma")},
    {FIELD(bytes, SETTING_CHOICE), .help = "how a string for bytea is written",
     CHOICES("", "base64", "hex", "text", "escape")},
    {FIELD(unknown_keys, SETTING_CHOICE), .help = "what to do with keys that name no column",
     CHOICES("", "reject", "ignore")},
    {FIELD(null, SETTING_NAMES), .help = "CSV: unquoted cells that mean NULL"},
    {FIELD(quote, SETTING_CHOICE), .help = "CSV: how cells are quoted or escaped",
     CHOICES("", "double", "none", "backslash")},
    {FIELD(column_names, SETTING_NAMES), .help = "CSV: the columns of a file that has no header"},
    {0},
};

const Setting JOB_PARAMETER_SETTINGS[] = {
    {FIELD(delay, SETTING_SECONDS), .help = "write no sooner than this"},
    {FIELD(run_at, SETTING_TIME), .help = "write no sooner than at this time"},
    {FIELD(unique, SETTING_TEXT), .help = "a duplicate while a job with this key has not ended", .max = 255},
    {FIELD(ttl, SETTING_SECONDS), .help = "expire if not written within this", .min = MILLISECOND},
    {FIELD(atomic, SETTING_BOOL), .help = "the rows of a job are all written or all fail"},
    {FIELD(name, SETTING_TEXT), .help = "a label for logs and lists", .max = JOB_MAX_NAME_BYTES},
    {FIELD(group, SETTING_TEXT), .help = "the id of the group that the job belongs to", .check = check_group},
    {FIELD(callback, SETTING_TEXT), .help = "the [callback] to run when the job has ended", .max = 200},
    {FIELD(header, SETTING_COUNT), .help = "CSV: the line that names the columns", .min = 1, .max = INT32_MAX},
    {FIELD(delimiter, SETTING_TEXT), .help = "CSV: the character between cells", .max = 16},
    {0},
};

/* Those that weir takes from the request's headers and body. */
static const Setting JOB_HIDDEN_SETTINGS[] = {
    {FIELD(format, SETTING_CHOICE), CHOICES("json", "ndjson", "csv", "form", "csv_cells", "form_cells")},
    {FIELD(key, SETTING_TEXT), .max = 255},
    {FIELD(body_hash, SETTING_COUNT)},
    {FIELD(spare_keys, SETTING_NAMES)},
    {FIELD(spare_nulls, SETTING_NAMES)},
    {FIELD(token, SETTING_TEXT)},
    {FIELD(owner, SETTING_NAMES)},
    {FIELD(keep_returned, SETTING_DURATION)},
    {0},
};

static const Setting *const TABLES[] = {JOB_HIDDEN_SETTINGS, JOB_DEFAULT_SETTINGS, JOB_PARAMETER_SETTINGS};

/* Stored options begin with this. Those of version 1 do not, and have other defaults. */
#define VERSION_LINE SPAN("v=2\n")

Format row_json_format(Format sent_as)
{
    switch (sent_as) {
    case FORMAT_CSV:
        return FORMAT_CSV_CELLS;
    case FORMAT_FORM:
        return FORMAT_FORM_CELLS;
    case FORMAT_NDJSON:
        return FORMAT_JSON; /* a row that a user has edited may span lines */
    default:
        return sent_as;
    }
}

/* The last delay repeats. */
static Micros backoff_after(Durations backoff, int64_t attempt)
{
    return backoff.count ? backoff.items[MIN((size_t)MAX(attempt, 1), backoff.count) - 1] : 0;
}

Micros retry_delay(const JobOptions *own, const JobOptions *queue, int64_t attempt)
{
    if (attempt >= (own->max_attempts ? own->max_attempts : queue->max_attempts))
        return NEVER;
    return backoff_after(own->backoff.count ? own->backoff : queue->backoff, attempt);
}

Micros job_delay(const JobOptions *options, Micros accepted_at)
{
    return MAX(options->delay, options->run_at - accepted_at);
}

int64_t job_body_hash(const JobOptions *options, Span body)
{
    return options->body_hash ? options->body_hash : (int64_t)XXH3_64bits(body.data, body.size);
}

void job_options_encode(const JobOptions *options, Buffer *out)
{
    buffer_add(out, VERSION_LINE);
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        for (const Setting *setting = TABLES[i]; setting->name; setting++) {
            if (setting_is_zero(setting, options))
                continue;
            buffer_add_text(out, setting->name);
            buffer_add_char(out, '=');
            setting_format(setting, options, out);
            buffer_add_char(out, '\n');
        }
}

void job_options_encode_for_rows(const JobOptions *options, Span stored, bool has_failed, Buffer *out)
{
    JobOptions kept = *options;
    kept.format = row_json_format(options->format);
    kept.header = kept.delay = kept.run_at = kept.body_hash = 0;
    kept.key = kept.unique = NULL;
    kept.ttl = has_failed ? 0 : options->ttl;
    job_options_encode(&kept, out);
    request_ids_encode(request_ids_decode(stored), out);
}

bool job_options_decode(Span stored, JobOptions *options, Arena *arena, Error *err)
{
    bool is_current = span_begins_with(stored, VERSION_LINE);
    *options = is_current ? (JobOptions){0} : (JobOptions){.bytes = BYTES_ESCAPE, .epoch_unit = EPOCH_S};
    stored = is_current ? span_from(stored, VERSION_LINE.size) : stored;
    for (stored = options_without_ids(stored); stored.size;) {
        Span value = span_cut(&stored, '\n');
        Span name = span_cut(&value, '=');
        const Setting *known = NULL;
        for (size_t i = 0; !known && i < COUNT_OF(TABLES); i++)
            known = setting_find(TABLES[i], name);
        if (!known)
            return error_set(err, ERROR_UNREADABLE, "a stored job has the option \"%s\", which needs a newer weir",
                             text_excerpt(name).text);
        /* The other checks depend on the machine, and passed on the one that accepted the job. */
        Setting unchecked = *known;
        unchecked.check = known->check == check_group ? check_group : NULL;
        if (!setting_parse(&unchecked, options, value, arena, err))
            return false;
    }
    return true;
}
