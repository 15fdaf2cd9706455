/* Checks a post's rows, and makes its job. */
#include "intake.h"
#include "key_scope.h"

#include "decode/json.h"
#include "table/error_list.h"
#include "util/text.h"

#include <xxhash.h>

typedef struct {
    uint64_t left;
    uint32_t field_count; /* of the row that `each_row` was measured on */
    size_t each_row;
} NameAllowance;

void post_free(Post *post)
{
    buffer_free(&post->row_errors);
    buffer_free(&post->converted);
    buffer_free(&post->stored_options);
    arena_free(&post->arena);
}

bool post_begin(Post *post, Intake *intake, Queue *queue, const TokenConfig *token)
{
    post->row_errors.size = post->converted.size = post->stored_options.size = 0;
    post->is_too_long_to_check = false;
    const CachedQueue *cached = intake_queue(intake, queue, &post->error);
    if (!cached)
        return false;
    arena_reset(&post->arena);
    post->queue = queue;
    post->token = token;
    post->options = cached->defaults;
    post->has_own_options = false;
    post->wait = 0;
    post->dry_run = false;
    post->source = NULL;
    post->filtered = 0;
    post->append = (Append){.failure = &post->error};
    /* The options may point into this view, which the next post could replace. */
    if (post->options.time_zone)
        post->options.time_zone = arena_strdup(&post->arena, post->options.time_zone);
    post->options.null = names_copy(post->options.null, &post->arena);
    post->options.column_names = names_copy(post->options.column_names, &post->arena);
    return true;
}

static Span shard_key(const CachedQueue *cached, const Row *row, const JobOptions *options, Arena *arena)
{
    if (cached->binder)
        return binder_shard_key(cached->binder, row, options, arena);
    /* A key must go to the same server before the table is known as after. */
    for (uint32_t i = row->field_count; i--;)
        if (span_is_like(span_trim(row->fields[i].name), cached->view->settings->shard_by))
            return row->fields[i].kind == VALUE_NULL ? (Span){0} : json_unescape(&row->fields[i], arena);
    return (Span){0};
}

static uint64_t shard_of(const CachedQueue *cached, const Row *row, const JobOptions *options, Arena *arena)
{
    Span key = shard_key(cached, row, options, arena);
    return key.data ? XXH3_64bits(key.data, key.size) : 0;
}

/* A row that fails or waits is kept as a JSON object, so a small body with a long header could fill any memory. */
static bool charge_for_names(NameAllowance *allowance, const Row *row, Error *err)
{
    if (row->field_count != allowance->field_count) {
        SCOPED(Buffer) names = {0};
        for (uint32_t i = 0; i < row->field_count; i++)
            text_add_json(&names, row->fields[i].name);
        allowance->field_count = row->field_count;
        allowance->each_row = names.size;
    }
    if (allowance->each_row > allowance->left)
        return error_set(err, ERROR_TOO_LARGE,
                         "repeated for each row, the names of the columns come to more than %d times max_body; "
                         "post fewer rows at a time",
                         CSV_MAX_NAME_GROWTH);
    allowance->left -= allowance->each_row;
    return true;
}

/* Goes on past invalid rows, because a body that cannot be read at all is the greater fault. */
static bool read_rows(Post *post, Intake *intake, const CachedQueue *cached, ErrorList *errors)
{
    Job *job = &post->append.job;
    Arena *arena = &intake->row_arena;
    bool strict = post->options.on_invalid == INVALID_REJECT;
    NameAllowance names = {(uint64_t)cached->view->config->server.max_body * CSV_MAX_NAME_GROWTH};
    decoder_start(intake->decoder, job->body, &post->options, 0);
    if (!strict)
        decoder_omit_reasons(intake->decoder);
    for (;;) {
        Row row;
        RowError problem;
        arena_reset(arena);
        Decoded decoded = decoder_next(intake->decoder, arena, &row, &problem.error);
        if (decoded == DECODED_END)
            return true;
        if (decoded == DECODED_ERROR || (strict && row.defect && row.defect->kind == ERROR_UNREADABLE)) {
            post->error = decoded == DECODED_ERROR ? problem.error : *row.defect;
            return false;
        }
        if (post->options.format == FORMAT_CSV && !charge_for_names(&names, &row, &post->error))
            return false;
        if (++job->rows == 1 && cached->view->settings->shard_by)
            post->append.shard_hash = shard_of(cached, &row, &post->options, arena);
        if (!strict || errors->rows == ERROR_LIST_MAX_ROWS ||
            row_is_valid(cached->binder, &row, &post->options, arena, &problem))
            continue;
        if (!errors->rows) {
            post->error = problem.error;
            error_prefix(&post->error, "row %u", job->rows);
        }
        row_list_errors(cached->binder, &row, job->rows, &post->options, arena, errors);
    }
}

/* A source's rows are not what was sent, so they are mapped again, to see where each invalid value came from. */
static void find_pointers(Post *post, const CachedQueue *cached, const SentBody *sent, JobOptions as_sent,
                          ErrorList *errors)
{
    JsonPlace **places = error_list_places(errors);
    const Span rows = post->append.job.body;
    if (post->options.format != FORMAT_JSON)
        return;
    if (!post->source) {
        json_find_pointers(rows, places, errors->items.count, &errors->arena);
        return;
    }
    JsonTrace trace = json_trace_begin(rows, places, errors->items.count, &errors->arena);
    SourceTarget target = {cached->view->settings, cached->binder, .trace = &trace};
    SCOPED(Buffer) again = {0};
    Error ignored;
    source_read(post->source, &target, sent, &as_sent, &errors->arena, &again, &ignored);
}

/* `as_sent` has the options from before the body was prepared. */
static bool check_rows(Post *post, Intake *intake, const CachedQueue *cached, const SentBody *sent,
                       const JobOptions *as_sent)
{
    ErrorList errors = {0};
    const bool was_read = read_rows(post, intake, cached, &errors);
    if (!errors.rows)
        return was_read;
    if (was_read) {
        find_pointers(post, cached, sent, *as_sent, &errors);
        error_list_add_json(&errors, &post->row_errors);
    }
    error_list_free(&errors);
    return false;
}

static size_t max_body(const Post *post, const CachedQueue *cached)
{
    return (size_t)(post->source ? post->source->source->max_body : cached->view->config->server.max_body);
}

static SentBody describe_body(const Post *post, const Intake *intake, const CachedQueue *cached, Span bytes,
                              const char *content_type, const char *content_encoding)
{
    size_t limit = intake_limit(intake, max_body(post, cached));
    return (SentBody){bytes, content_type, content_encoding, limit, binder_known_columns(cached->binder)};
}

/* After the body could not be prepared. Returns false. */
static bool note_if_too_long(Post *post, const CachedQueue *cached, const SentBody *sent)
{
    post->is_too_long_to_check = post->error.kind == ERROR_TOO_LARGE && sent->limit < max_body(post, cached);
    return false;
}

/* Only a client that waits is told the values of `returning`, so only its job has the cost of keeping them. */
static bool wants_returned(const Post *post, const QueueConfig *queue)
{
    return post->wait && token_gets_returned(post->token, queue);
}

static bool prepare_body(Post *post, const CachedQueue *cached, const SentBody *sent)
{
    Span *body = &post->append.job.body;
    if (!post->source)
        return body_prepare(sent, &post->options, &post->converted, body, &post->error);
    /* Anyone has a public token. Whoever only guesses a key must not get the values that another was given. */
    bool compares_bodies = post->token && post->token->public && wants_returned(post, cached->view->settings);
    SourceTarget target = {cached->view->settings, cached->binder, compares_bodies, &post->filtered};
    bool read = source_read(post->source, &target, sent, &post->options, &post->arena, &post->converted, &post->error);
    *body = buffer_span(&post->converted);
    post->has_own_options |= post->options.key || post->options.spare_keys.count || post->options.spare_nulls.count;
    return read;
}

bool post_fits(Post *post, const Intake *intake, size_t size)
{
    post->is_too_long_to_check = size > intake->max_check;
    return !post->is_too_long_to_check;
}

bool post_try(Post *post, Intake *intake, Span bytes, const char *content_type, const char *content_encoding)
{
    const CachedQueue *cached = intake_queue(intake, post->queue, &post->error);
    if (!cached)
        return false;
    post->checked_with = cached->view->version;
    post->dry_run = true;
    SentBody sent = describe_body(post, intake, cached, bytes, content_type, content_encoding);
    SourceTarget target = {cached->view->settings, cached->binder};
    return source_try(post->source, &target, &sent, post->options, &post->converted, &post->error) ||
           note_if_too_long(post, cached, &sent);
}

static bool ask_for_returned(Post *post, const QueueView *view)
{
    enum { MAX_RETURNED_ROWS = 100000 };
    if (!wants_returned(post, view->settings))
        return true;
    post->options.keep_returned =
        MAX(MIN(view->config->server.history, HOUR), post->options.key ? view->settings->idempotency_window : 0);
    post->has_own_options = true;
    return post->append.job.rows <= MAX_RETURNED_ROWS ||
           error_set(&post->error, ERROR_TOO_LARGE,
                     "the queue has returning, so a request with wait can have %d rows; send fewer, or leave out wait",
                     MAX_RETURNED_ROWS);
}

bool post_check(Post *post, Intake *intake, Span bytes, const char *content_type, const char *content_encoding)
{
    const CachedQueue *cached = intake_queue(intake, post->queue, &post->error);
    if (!cached)
        return false;
    post->checked_with = cached->view->version;
    const Config *config = cached->view->config;
    if (post->options.run_at && post->options.delay)
        return error_set(&post->error, ERROR_USAGE, "a request takes either delay or run_at; leave one out");
    const char *callback = post->options.callback;
    if (callback && !config_callback(config, callback))
        return error_set(&post->error, ERROR_USAGE, "callback must name a [callback] section; there is none for \"%s\"",
                         text_excerpt(span_of(callback)).text);

    Job *job = &post->append.job;
    SentBody sent = describe_body(post, intake, cached, bytes, content_type, content_encoding);
    if (!post_fits(post, intake, body_claimed_size(&sent))) /* or it would be inflated twice */
        return false;
    const JobOptions as_sent = post->options;
    if (!prepare_body(post, cached, &sent))
        return note_if_too_long(post, cached, &sent);
    if (!check_rows(post, intake, cached, &sent, &as_sent) || !ask_for_returned(post, cached->view))
        return false;
    if (post->dry_run && job->rows && !cached->binder && cached->view->settings->target.is_described)
        return error_set(
            &post->error, ERROR_CONFLICT,
            "the rows cannot be checked, because weir has not seen the queue's table yet; see weir status");

    scope_keys(post);
    post->options.token = post->options.group && post->token ? post->token->name : NULL;
    if (post->has_own_options || post->options.format != cached->defaults.format)
        job_options_encode(&post->options, &post->stored_options);
    else
        buffer_add(&post->stored_options, buffer_span(&cached->stored_defaults));
    request_ids_encode(post->ids, &post->stored_options);
    job->options = buffer_span(&post->stored_options);
    return true;
}
