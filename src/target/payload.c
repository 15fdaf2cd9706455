/* Makes the `info` and the `rows` of requests and calls. */
#include "target/payload.h"

#include "decode/decode.h"
#include "job/state.h"
#include "table/form.h"
#include "util/json.h"
#include "util/text.h"

#include <inttypes.h>

enum { PART_BYTES = 1 << 20 };

static cJSON *new_info(const char *job, const char *name, const char *queue, const char *group, JobState state,
                       const char *worker)
{
    cJSON *info = cJSON_CreateObject();
    json_add_text(info, "job", job);
    if (job)
        json_add_text(info, "name", name);
    json_add_text(info, "queue", queue);
    json_add_text(info, "group", group);
    json_add_text(info, "status", job_state_name(state));
    json_add_text(info, "worker", worker);
    return info;
}

static Span print(const cJSON *json, Arena *arena)
{
    SCOPED(Buffer) text = {0};
    json_print(json, &text);
    return arena_copy(arena, buffer_span(&text));
}

Payload payload_of_request(const WaitingJob *request, const JobOptions *options, const char *queue, const char *worker,
                           Arena *arena)
{
    Uuid job = job_id_format(request->id);
    AUTO(cJSON) info = new_info(job.text, request->name, queue, request->group, JOB_QUEUED, worker);
    json_add_integer(info, "row", request->first_row + 1);
    json_add_integer(info, "attempt", request->attempts + 1);
    /* The id names the rows, which after a replay or a retry by hand may be grouped in another way. */
    return (Payload){arena_printf(arena, "%s_%" PRIu32 "_%" PRIu32, job.text, request->first_row + 1, request->rows),
                     "job.run",
                     print(info, arena),
                     request->body.data,
                     request->offset,
                     options};
}

static const char *text_of(const cJSON *call, const char *key)
{
    return cJSON_GetStringValue(json_get(call, key));
}

static int64_t count_of(const cJSON *call, const char *key)
{
    const cJSON *count = json_get(call, key);
    return cJSON_IsNumber(count) ? (int64_t)count->valuedouble : 0;
}

bool payload_of_call(Span row, KeptBody kept, const char *worker, Arena *arena, Payload *payload, Error *err)
{
    AUTO(cJSON) call = cJSON_ParseWithLength(row.data, row.size);
    const char *id = text_of(call, "id"), *job = text_of(call, "job");
    if (!id)
        return error_set(err, ERROR_UNREADABLE, "the call was not made by weir");
    JobState state =
        job_final_state((RowTotals){count_of(call, "rows"), count_of(call, "failed"), count_of(call, "expired"),
                                    count_of(call, "cancelled"), cJSON_IsTrue(json_get(call, "is_duplicate"))});
    AUTO(cJSON) info =
        new_info(job, text_of(call, "name"), text_of(call, "queue"), text_of(call, "group"), state, worker);
    JobOptions *options = kept.options.data ? arena_alloc(arena, sizeof *options) : NULL;
    *payload =
        (Payload){arena_strdup(arena, id), arena_printf(arena, "%s.%s", job ? "job" : "group", job_state_name(state)),
                  print(info, arena),      kept.body.data ? kept.body : SPAN("[]"),
                  .options = options,      .is_for_jsonb = true};
    return !options || job_options_decode(kept.options, options, arena, err);
}

static bool fits_jsonb(const Row *row)
{
    for (uint32_t i = 0; i < row->field_count; i++)
        if (row->fields[i].unstorable)
            return false;
    return !row->defect;
}

static void add_row(const Payload *payload, const Row *row, Arena *arena, Buffer *out)
{
    if (payload->is_for_jsonb && !fits_jsonb(row)) {
        SCOPED(Buffer) text = {0};
        row_add_json(row, &text);
        text_add_json(out, buffer_span(&text));
    } else if (row_json_format(payload->options->format) == FORMAT_FORM_CELLS) {
        form_add_json(row, arena, out);
    } else {
        row_add_json(row, out);
    }
}

uint32_t payload_add_rows(const Payload *payload, uint32_t position, Buffer *out)
{
    if (!payload->options) {
        buffer_add(out, payload->body);
        return 0;
    }
    AUTO(Decoder) decoder = decoder_new();
    SCOPED(Arena) arena = {0};
    size_t start = out->size;
    Row row;
    Error ignored;
    decoder_start(decoder, payload->body, payload->options, MAX(position, payload->offset));
    buffer_add_text(out, position ? "" : "[");
    for (Decoded decoded; (decoded = decoder_next(decoder, &arena, &row, &ignored)) != DECODED_END;
         position = row.end) {
        if (out->size - start >= PART_BYTES)
            return position;
        buffer_add_text(out, position ? "," : "");
        if (decoded != DECODED_ROW) { /* the rest cannot be read, and comes as one string */
            text_add_json(out, span_from(payload->body, MAX(position, payload->offset)));
            break;
        }
        add_row(payload, &row, &arena, out);
        arena_reset(&arena);
    }
    buffer_add_char(out, ']');
    return 0;
}
