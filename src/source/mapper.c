/*
 * Maps a body to rows. Each document is read once to find its lists and the values outside them, and each element of a
 * list once more for the values inside it. Values are copied as they were sent. A row that cannot be mapped is written
 * as something that is no object, or with ROW_INVALID_KEY, so that it fails alone like such a row of a plain post.
 */
#include "mapper.h"

#include "cell_names.h"
#include "evaluator.h"
#include "other_keys.h"
#include "util/take.h"
#include "util/text.h"

#include <inttypes.h>

/* What a column makes of a null that a selector implies. Without the table, the worker must decide. */
typedef enum { NULL_UNSEEN, NULL_TAKEN, NULL_LEFT_OUT, NULL_UNDECIDED } NullRule;

typedef struct {
    const SourceConfig *source;
    const SourceTarget *target;
    const BodyPaths *paths;
    Format format; /* of the body */
    Evaluator evaluator;
    OtherKeysFilter other_keys;
    CellNames cell_names;
    const Span *labels; /* for each mapped column: its name in quotes, and a colon */
    NullRule *null_rules;
    Mapped *mapped;
    uint32_t row_count;
    size_t row_start; /* in the mapped rows */
    bool is_row_invalid;
    bool is_ruled_out; /* `when` holds for no row of the document, which therefore need not have any */
    bool lacks_key;
    Error *err;
} Mapper;

static const Field *value_at(const Mapper *mapper, const PathNode *node)
{
    return &mapper->evaluator.found.values[node->number];
}

static bool check_size(const Mapper *mapper)
{
    return mapper->mapped->rows->size + mapper->mapped->key.size <= mapper->mapped->limit ||
           error_set(mapper->err, ERROR_TOO_LARGE,
                     "with the values that its selectors copy into each row, the body grows past %zu bytes, which is "
                     "%d times max_body; send fewer rows at a time",
                     mapper->mapped->limit, SOURCE_MAX_GROWTH);
}

static Buffer *begin_row(Mapper *mapper)
{
    if (mapper->row_count++)
        buffer_add_char(mapper->mapped->rows, mapper->format == FORMAT_NDJSON ? '\n' : ',');
    return mapper->mapped->rows;
}

static void add_value(const Mapper *mapper, const Field *value)
{
    if (mapper->target->trace && value->kind != VALUE_CELL)
        json_trace_copy(mapper->target->trace, mapper->mapped->rows->size,
                        value->kind == VALUE_NULL ? value->value : json_value_text(value));
    json_add_value(mapper->mapped->rows, value);
}

static void add_column(const Mapper *mapper, Span label, const Field *value)
{
    Buffer *out = mapper->mapped->rows;
    buffer_add(out, label);
    add_value(mapper, value);
    buffer_add_char(out, ',');
}

static bool is_form(Format format)
{
    return format == FORMAT_FORM || format == FORMAT_FORM_CELLS;
}

/* After a selector or a condition has failed. Where invalid rows are kept, it puts the reason first in the row. */
static bool keep_invalid_row(Mapper *mapper)
{
    if (mapper->err->kind != ERROR_INVALID)
        return false;
    if (mapper->evaluator.is_strict)
        return error_prefix(mapper->err, "row %u", mapper->row_count);
    if (mapper->is_row_invalid)
        return true;
    mapper->is_row_invalid = true;
    Buffer *out = mapper->mapped->rows;
    SCOPED(Buffer) members = {0};
    buffer_add(&members, span_from(buffer_span(out), mapper->row_start + 1));
    out->size = mapper->row_start + 1;
    buffer_add_text(out, "\"" ROW_INVALID_KEY "\":");
    text_add_json(out, span_of(mapper->err->message));
    buffer_add_char(out, ',');
    buffer_add(out, buffer_span(&members));
    return true;
}

static bool takes_implied_null(Mapper *mapper, size_t index)
{
    const SourceTarget *target = mapper->target;
    NullRule *rule = &mapper->null_rules[index];
    Span name = span_of(mapper->source->columns[index].name);
    if (*rule == NULL_UNSEEN && !target->binder)
        *rule = target->queue->target.is_described ? NULL_UNDECIDED : NULL_TAKEN;
    else if (*rule == NULL_UNSEEN)
        *rule = binder_is_not_null(target->binder, name, mapper->format == FORMAT_CSV) ? NULL_LEFT_OUT : NULL_TAKEN;
    return *rule != NULL_LEFT_OUT;
}

static Names undecided_nulls(const Mapper *mapper, Arena *arena)
{
    Names names = {arena_zeroed(arena, mapper->source->column_count, sizeof(char *))};
    for (size_t i = 0; i < mapper->source->column_count; i++)
        if (mapper->null_rules[i] == NULL_UNDECIDED)
            names.items[names.count++] = mapper->source->columns[i].name;
    return names;
}

static bool add_mapped_column(Mapper *mapper, size_t index, bool *reads_row)
{
    const MappedColumn *column = &mapper->source->columns[index];
    Selected selected;
    if (!evaluator_select(&mapper->evaluator, &column->selector, &selected, mapper->err)) {
        error_prefix(mapper->err, "column.%s = %s", column->name, column->selector.text);
        if (!keep_invalid_row(mapper))
            return false;
        selected.is_implied = false;
    }
    const Term *term = selected.term;
    const Field value = selected.value;
    if (!value.value.data || (selected.is_implied && !takes_implied_null(mapper, index)))
        return true;
    *reads_row |= !selected.is_implied && (term->is_in_row || (term->condition && term->condition->scope.needs_row));
    if (is_form(mapper->format) && term->is_in_row && !term->filter_count &&
        path_tree_find(mapper->paths->row, value.name) == term->node) {
        /* A repeated field stays repeated, to fill an array. */
        VECTOR_EACH (member, &mapper->evaluator.found.members)
            if (span_equal(member->name, value.name))
                add_column(mapper, mapper->labels[index], member);
    } else {
        add_column(mapper, mapper->labels[index], &value);
    }
    return check_size(mapper);
}

static bool add_other_keys(Mapper *mapper)
{
    if (mapper->evaluator.found.members.count > ROW_MAX_FIELDS)
        return error_invalid(mapper->err, "54011", "row %u has more than %d keys", mapper->row_count, ROW_MAX_FIELDS);
    VECTOR_EACH (member, &mapper->evaluator.found.members)
        if (other_keys_passes(&mapper->other_keys, member->name)) {
            text_add_json(mapper->mapped->rows, member->name);
            add_column(mapper, SPAN(":"), member);
        }
    return true;
}

static bool add_row(Mapper *mapper, const Field *row)
{
    const Condition *when = mapper->source->condition;
    bool is_wanted = true, is_tested = !when || evaluator_test(&mapper->evaluator, when, &is_wanted, mapper->err);
    if (mapper->is_ruled_out || (is_tested && !is_wanted)) {
        mapper->mapped->filtered++;
        return true;
    }
    Buffer *out = begin_row(mapper);
    const size_t start = mapper->row_start = out->size;
    bool reads_row = row->kind == VALUE_OBJECT;
    mapper->is_row_invalid = false;
    if (mapper->target->trace) /* the place of an error about the whole row */
        json_trace_copy(mapper->target->trace, start, (Span){row->value.data, 1});
    buffer_add_char(out, '{');
    if (!is_tested) {
        error_prefix(mapper->err, "when = %s", mapper->source->when);
        if (!keep_invalid_row(mapper))
            return false;
        add_column(mapper, SPAN("\"weir:row\":"), row);
    }
    if (reads_row && mapper->source->other_keys == OTHER_KEYS_MATCH && !add_other_keys(mapper))
        return false;
    for (size_t i = 0; i < mapper->source->column_count; i++)
        if (!add_mapped_column(mapper, i, &reads_row))
            return false;
    out->size -= out->data[out->size - 1] == ',';
    buffer_add_char(out, '}');
    if (!reads_row && !mapper->is_row_invalid) {
        out->size = start;
        add_value(mapper, row);
    }
    return check_size(mapper);
}

/* For a number, a string or a boolean where `rows` has [*]. */
static bool add_misplaced_value(Mapper *mapper, size_t level, const Field *value)
{
    if (level == LEVEL_DOCUMENT || mapper->evaluator.is_strict)
        return error_invalid(mapper->err, "22023", "rows = %s needs a list where the body has \"%s\"%s",
                             mapper->paths->rows.text, text_excerpt(value->value).text,
                             value->kind == VALUE_STRING ? "; JSON in a string is read with `| json`" : "");
    json_add_value(begin_row(mapper), value);
    return check_size(mapper);
}

static const PathNode *rows_node(const BodyPaths *paths, size_t level)
{
    return level == paths->row_level ? paths->row : paths->lists[level];
}

/* For a value that has nothing at `rows`. Below a [*] that is no error, unless the path leads into a string. */
static bool add_no_rows(Mapper *mapper, size_t level)
{
    Finding finding =
        evaluator_find(&mapper->evaluator, rows_node(mapper->paths, level), &mapper->evaluator.arenas[level]);
    if (finding_check(&finding, mapper->err))
        return level > LEVEL_DOCUMENT ||
               error_invalid(mapper->err, "22023", "the body has nothing at rows = %s", mapper->paths->rows.text);
    error_prefix(mapper->err, "rows = %s", mapper->paths->rows.text);
    return level > LEVEL_DOCUMENT && !mapper->evaluator.is_strict && add_misplaced_value(mapper, level, &finding.value);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_LEVELS deep */
static bool add_rows_below(Mapper *mapper, size_t level)
{
    const BodyPaths *paths = mapper->paths;
    const Field *value = value_at(mapper, rows_node(paths, level));
    if (!value->value.data)
        return mapper->is_ruled_out || add_no_rows(mapper, level);
    if (level == paths->row_level)
        return add_row(mapper, value);
    if (value->kind != VALUE_ARRAY && value->kind != VALUE_OBJECT)
        return value->kind == VALUE_NULL || mapper->is_ruled_out || add_misplaced_value(mapper, level, value);
    JsonElements children = json_elements(value);
    while (path_tree_read_next(paths->roots[level + 1], &children, value->kind == VALUE_OBJECT,
                               &mapper->evaluator.found, evaluator_advance(&mapper->evaluator, level + 1)))
        if (!add_rows_below(mapper, level + 1))
            return false;
    return true;
}

static bool add_key(Mapper *mapper)
{
    Selected selected;
    if (!evaluator_select(&mapper->evaluator, &mapper->source->key_selector, &selected, mapper->err))
        return error_prefix(mapper->err, "key = %s", mapper->source->key);
    const Term *term = selected.term;
    const Field value = selected.value;
    mapper->lacks_key |= !term || value.kind == VALUE_NULL || !value.value.size;
    if (!mapper->lacks_key && (term->level == LEVEL_DOCUMENT || !mapper->mapped->key.size))
        text_add_json(&mapper->mapped->key, json_unescape(&value, &mapper->evaluator.arenas[LEVEL_DOCUMENT]));
    return check_size(mapper);
}

static bool read_document(Mapper *mapper, Span *text)
{
    return path_tree_read(mapper->paths->roots[LEVEL_DOCUMENT], text, &mapper->evaluator.found,
                          evaluator_advance(&mapper->evaluator, LEVEL_DOCUMENT), mapper->err);
}

static bool add_document(Mapper *mapper)
{
    const Condition *when = mapper->source->condition;
    mapper->is_ruled_out = when && evaluator_rules_out(&mapper->evaluator, when);
    return (!mapper->source->key || add_key(mapper)) && add_rows_below(mapper, LEVEL_DOCUMENT);
}

static void note_list(const Mapper *mapper, Span body)
{
    const Field *list = value_at(mapper, rows_node(mapper->paths, LEVEL_DOCUMENT));
    uintptr_t start = (uintptr_t)list->value.data - (uintptr_t)body.data;
    if (!mapper->mapped->lists || list->kind != VALUE_ARRAY || start >= body.size)
        return;
    ArrayPlace place = {(uint32_t)start, (uint32_t)list->value.size};
    buffer_add(mapper->mapped->lists, (Span){(const char *)&place, sizeof place});
}

/* For JSON with `rows`: each value is a document, even an array. */
static bool map_values(Mapper *mapper, Span body)
{
    for (Span rest = span_trim(body); rest.size; rest = span_trim(rest)) {
        if (!read_document(mapper, &rest)) {
            TextPosition position = TEXT_START;
            text_position_advance(&position, body, (size_t)(rest.data - body.data));
            return error_prefix(mapper->err, "line %" PRIu64 ", byte %" PRIu64, position.line, position.byte);
        }
        note_list(mapper, body);
        if (!add_document(mapper))
            return false;
    }
    return true;
}

static bool add_broken_row(Mapper *mapper, const Row *row)
{
    Buffer *out = begin_row(mapper);
    if (mapper->evaluator.is_strict) {
        *mapper->err = *row->defect;
        return row->defect->kind == ERROR_INVALID && error_prefix(mapper->err, "row %u", mapper->row_count);
    }
    mapper->lacks_key = true;
    if (mapper->format == FORMAT_NDJSON)
        buffer_add(out, row->text);
    else
        text_add_json(out, row->text);
    return check_size(mapper);
}

/* `arena` and `json` are scratch space. */
static bool map_decoded_row(Mapper *mapper, Row *row, Arena *arena, Buffer *json)
{
    bool has_cells = mapper->format == FORMAT_CSV || mapper->format == FORMAT_FORM;
    if (row->defect && (has_cells || row->defect->kind == ERROR_UNREADABLE))
        return add_broken_row(mapper, row);
    if (mapper->format == FORMAT_CSV && !cell_names_apply(&mapper->cell_names, row, arena, mapper->err))
        return false;
    Span text = row->text;
    if (has_cells) {
        json->size = 0;
        row_add_json(row, json);
        text = buffer_span(json);
    }
    return read_document(mapper, &text) && add_document(mapper);
}

/* Each row that a plain post would have is a document. */
static bool map_decoded_rows(Mapper *mapper, Span body, const JobOptions *options)
{
    AUTO(Decoder) decoder = decoder_new();
    SCOPED(Arena) arena = {0};
    SCOPED(Buffer) json = {0};
    size_t names_left = mapper->mapped->limit * CSV_MAX_NAME_GROWTH / SOURCE_MAX_GROWTH;
    decoder_start(decoder, body, options, 0);
    if (!mapper->evaluator.is_strict)
        decoder_omit_reasons(decoder);
    for (Row row;; arena_reset(&arena)) {
        Decoded decoded = decoder_next(decoder, &arena, &row, mapper->err);
        if (decoded != DECODED_ROW)
            return decoded == DECODED_END;
        if (!map_decoded_row(mapper, &row, &arena, &json))
            return false;
        if (json.size > names_left)
            return error_set(mapper->err, ERROR_TOO_LARGE,
                             "with the names of their columns, the rows come to more than %d times max_body; send "
                             "fewer rows at a time",
                             CSV_MAX_NAME_GROWTH);
        names_left -= json.size;
        json.size = 0;
    }
}

static const Span *make_labels(const SourceConfig *source, Arena *arena)
{
    Span *labels = arena_zeroed(arena, source->column_count, sizeof *labels);
    SCOPED(Buffer) label = {0};
    for (size_t i = 0; i < source->column_count; i++, label.size = 0) {
        text_add_json(&label, span_of(source->columns[i].name));
        buffer_add_char(&label, ':');
        labels[i] = arena_copy(arena, buffer_span(&label));
    }
    return labels;
}

bool mapper_run(const SourceRequest *request, const SourceTarget *target, Span body, const ArrayIndex *arrays,
                JobOptions *options, Arena *arena, Mapped *mapped, Error *err)
{
    const SourceConfig *source = request->source;
    const bool as_lines = options->format == FORMAT_NDJSON;
    Mapper mapper = {
        .source = source,
        .target = target,
        .paths = source->paths,
        .format = options->format,
        .other_keys = {source, target, options->format == FORMAT_CSV},
        .cell_names = {source, arena},
        .labels = make_labels(source, arena),
        .null_rules = arena_zeroed(arena, source->column_count, sizeof(NullRule)),
        .mapped = mapped,
        .err = err,
    };
    evaluator_open(&mapper.evaluator, request, options, mapped->limit, arena);
    mapper.evaluator.found.arrays = *arrays;
    if (source->other_keys == OTHER_KEYS_MATCH || is_form(options->format))
        mapper.evaluator.found.listed = source->paths->row;

    buffer_add_text(mapped->rows, as_lines ? "" : "[");
    bool done = source->rows && options->format == FORMAT_JSON ? map_values(&mapper, body)
                                                               : map_decoded_rows(&mapper, body, options);
    buffer_add_text(mapped->rows, as_lines ? "" : "]");
    if (mapper.lacks_key)
        mapped->key.size = 0;
    options->format = as_lines ? FORMAT_NDJSON : row_json_format(options->format);
    options->spare_keys = other_keys_undecided(&mapper.other_keys, arena);
    options->spare_nulls = undecided_nulls(&mapper, arena);
    other_keys_free(&mapper.other_keys);
    evaluator_close(&mapper.evaluator);
    return done;
}
