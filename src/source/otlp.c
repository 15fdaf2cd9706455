/* Unwraps OTLP's KeyValue and AnyValue. What has neither form is copied. Their unknown fields are ignored. */
#include "otlp.h"

#include "util/take.h"
#include "util/text.h"

typedef struct {
    Field key, value;
} KeyValue;

static bool read_key_value(const Field *element, Arena *arena, KeyValue *pair)
{
    if (element->kind != VALUE_OBJECT)
        return false;
    *pair = (KeyValue){0};
    JsonElements members = json_elements(element);
    for (Field member; json_next_member(&members, arena, &member);) {
        if (span_is(member.name, "key"))
            pair->key = member;
        else if (span_is(member.name, "value"))
            pair->value = member;
    }
    if (pair->key.kind == VALUE_NULL && pair->value.value.data) /* an empty key is left out */
        pair->key = (Field){.value = {&"\"\""[1], 0}, .kind = VALUE_STRING};
    return pair->key.kind == VALUE_STRING;
}

/* The lists of OTLP that hold no attributes. When one is empty, only its name shows that it stays an array. */
static const char PLAIN_LISTS[] = "events links values exemplars dataPoints bucketCounts explicitBounds quantileValues "
                                  "logRecords spans metrics scopeLogs scopeSpans scopeMetrics";

static bool is_key_value_list(const Field *array, Arena *arena)
{
    JsonElements elements = json_elements(array);
    KeyValue pair;
    bool is_empty = true;
    for (Field element; json_next_element(&elements, &element); is_empty = false)
        if (!read_key_value(&element, arena, &pair))
            return false;
    return !is_empty || !is_one_of(array->name, PLAIN_LISTS);
}

static bool is_empty_object(const Field *value)
{
    return value->kind == VALUE_OBJECT && peek(span_trim(json_elements(value).rest)) == '}';
}

bool otlp_is_unset(const Field *value)
{
    return (value->kind == VALUE_STRING || value->kind == VALUE_NUMBER) &&
           (!value->value.size || span_is(value->value, "0"));
}

/* 64-bit integers are sent as strings, and doubles may be. "NaN" stays a string. */
static void add_number(Buffer *out, const Field *value)
{
    Field number;
    Error ignored;
    bool is_number = json_read_value(value->value, &number, &ignored) && number.kind == VALUE_NUMBER;
    json_add_value(out, is_number ? &number : value);
}

/* NOLINTBEGIN(misc-no-recursion): JSON_MAX_DEPTH bounds it */
static void add_any_value(Buffer *out, const Field *value, Arena *arena)
{
    if (is_empty_object(value))
        buffer_add_text(out, "null");
    else
        otlp_add_plain(out, value, arena);
}

static void add_list(Buffer *out, const Field *array, bool as_object, bool of_any_values, Arena *arena)
{
    JsonElements elements = json_elements(array);
    const char *separator = "";
    buffer_add_char(out, as_object ? '{' : '[');
    for (Field element; json_next_element(&elements, &element); separator = ",") {
        KeyValue pair = {.value = element};
        buffer_add_text(out, separator);
        if (as_object && read_key_value(&element, arena, &pair)) {
            json_add_value(out, &pair.key);
            buffer_add_char(out, ':');
        }
        (as_object || of_any_values ? add_any_value : otlp_add_plain)(out, &pair.value, arena);
    }
    buffer_add_char(out, as_object ? '}' : ']');
}

/* For what arrayValue or kvlistValue holds: {"values": [...]}, or {} if there are none. */
static bool add_values(Buffer *out, const Field *holder, bool as_object, Arena *arena)
{
    if (holder->kind != VALUE_OBJECT)
        return false;
    Field values = json_member(holder->value, "values", arena);
    if (values.kind == VALUE_NULL)
        values = (Field){.value = SPAN("[]"), .kind = VALUE_ARRAY};
    if (values.kind != VALUE_ARRAY)
        return false;
    values.name = SPAN("attributes");
    if (as_object && !is_key_value_list(&values, arena))
        return false;
    add_list(out, &values, as_object, true, arena);
    return true;
}

static bool add_typed_value(Buffer *out, const Field *object, Arena *arena)
{
    JsonElements members = json_elements(object);
    for (Field typed; json_next_member(&members, arena, &typed);) {
        if (typed.kind == VALUE_NULL)
            continue;
        if (span_is(typed.name, "stringValue") || span_is(typed.name, "boolValue") || span_is(typed.name, "bytesValue"))
            json_add_value(out, &typed);
        else if (span_is(typed.name, "intValue") || span_is(typed.name, "doubleValue"))
            add_number(out, &typed);
        else if (span_is(typed.name, "arrayValue") || span_is(typed.name, "kvlistValue"))
            return add_values(out, &typed, span_is(typed.name, "kvlistValue"), arena);
        else
            continue;
        return true;
    }
    return false;
}

/* Its hexadecimal digits may come in either case. */
static void add_id(Buffer *out, const Field *id)
{
    size_t start = out->size;
    json_add_value(out, id);
    for (char *c = out->data + start; c < out->data + out->size; c++)
        *c = (char)(*c >= 'A' && *c <= 'F' ? *c | 0x20 : *c);
}

static void add_object(Buffer *out, const Field *object, Arena *arena)
{
    JsonElements members = json_elements(object);
    const char *separator = "";
    buffer_add_char(out, '{');
    for (Field member; json_next_member(&members, arena, &member); separator = ",") {
        buffer_add_text(out, separator);
        text_add_json(out, member.name);
        buffer_add_char(out, ':');
        otlp_add_plain(out, &member, arena);
    }
    buffer_add_char(out, '}');
}

void otlp_add_plain(Buffer *out, const Field *value, Arena *arena)
{
    if (value->kind == VALUE_ARRAY)
        add_list(out, value, is_key_value_list(value, arena), false, arena);
    else if (value->kind == VALUE_STRING && is_one_of(value->name, "traceId spanId parentSpanId"))
        add_id(out, value);
    else if (value->kind != VALUE_OBJECT)
        json_add_value(out, value);
    else if (span_is(value->name, "body") && is_empty_object(value)) /* of a log record that has none */
        buffer_add_text(out, "null");
    else if (!add_typed_value(out, value, arena))
        add_object(out, value, arena);
}
/* NOLINTEND(misc-no-recursion) */
