/* Makes a callback's arguments from the call and its job's stored body. */
#include "call_payload.h"

#include "decode/decode.h"
#include "util/json.h"
#include "util/log.h"
#include "util/text.h"

enum { PART_BYTES = 4 << 20 };

static bool fits_jsonb(const Row *row)
{
    for (uint32_t i = 0; i < row->field_count; i++)
        if (row->fields[i].unstorable)
            return false;
    return !row->defect;
}

uint32_t call_add_rows(const Call *call, uint32_t offset, Buffer *out)
{
    SCOPED(Arena) options_arena = {0};
    JobOptions options;
    Error ignored;
    if (!call->options.data || !job_options_decode(call->options, &options, &options_arena, &ignored)) {
        buffer_add(out, call->body.data && !call->options.data ? call->body : SPAN("[]"));
        return 0;
    }
    AUTO(Decoder) decoder = decoder_new();
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) text = {0};
    Row row;
    decoder_start(decoder, call->body, &options, offset);
    buffer_add_text(out, offset ? "" : "[");
    for (size_t start = out->size; decoder_next(decoder, &arena, &row, &ignored) == DECODED_ROW; offset = row.end) {
        if (out->size - start >= PART_BYTES)
            return offset;
        buffer_add_text(out, offset ? "," : "");
        text.size = 0;
        row_add_json(&row, fits_jsonb(&row) ? out : &text);
        if (text.size)
            text_add_json(out, buffer_span(&text));
        arena_reset(&arena);
    }
    buffer_add_char(out, ']');
    return 0;
}

void call_add_info(const Call *call, const char *worker, Buffer *out)
{
    AUTO(cJSON) info = cJSON_CreateObject();
    json_add_text(info, "job", *call->job.text ? call->job.text : NULL);
    if (*call->job.text)
        json_add_text(info, "name", call->job_name);
    json_add_text(info, "queue", call->queue);
    json_add_text(info, "group", *call->group.text ? call->group.text : NULL);
    json_add_text(info, "status", job_state_name(job_final_state(call->totals)));
    json_add_text(info, "worker", worker);
    json_print(info, out);
}

bool call_record_failure(Pg *pg, const CallbackConfig *callback, const Call *call, const char *reason, Micros min_delay,
                         Error *err)
{
    int64_t attempt = call->attempts + 1;
    Micros delay = attempt < callback->max_attempts ? MAX(backoff_after(callback->backoff, attempt), min_delay) : NEVER;
    if (delay == NEVER)
        log_warning("callback %s: call %s has failed permanently; see GET /v1/calls", callback->name, call->id.text);
    return db_fail_call(pg, call->id, reason, delay, err);
}
