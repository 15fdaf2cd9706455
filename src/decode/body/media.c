/* Finds the format that a Content-Type or a file's name stands for. */
#include "media.h"

#include "decode/body.h"
#include "util/text.h"

static const struct {
    const char *name;
    Media media;
} MEDIA_TYPES[] = {
    {"application/json", MEDIA_JSON},
    {"application/x-www-form-urlencoded", MEDIA_FORM},
    {"application/x-ndjson", MEDIA_NDJSON},
    {"text/csv", MEDIA_CSV},
    {"text/tab-separated-values", MEDIA_TSV},
    {"text/plain", MEDIA_UNLABELLED},
    {"", MEDIA_UNLABELLED},
    {"multipart/form-data", MEDIA_MULTIPART},
    {"application/ndjson", MEDIA_NDJSON},
    {"application/jsonl", MEDIA_NDJSON},
    {"application/jsonlines", MEDIA_NDJSON},
    {"application/x-jsonlines", MEDIA_NDJSON},
    {"application/csv", MEDIA_CSV},
    {"application/vnd.ms-excel", MEDIA_CSV}, /* how browsers on Windows label a .csv file */
    {"application/csp-report", MEDIA_JSON},
};

static const struct {
    const char *ending, *type;
} FILE_ENDINGS[] = {
    {".json", "application/json"},
    {".geojson", "application/json"},
    {".ndjson", "application/x-ndjson"},
    {".jsonl", "application/x-ndjson"},
    {".csv", "text/csv"},
    {".tsv", "text/tab-separated-values"},
    {".tab", "text/tab-separated-values"},
};

static bool ends_with(Span text, const char *ending)
{
    return text.size >= strlen(ending) && span_is_like(span_from(text, text.size - strlen(ending)), ending);
}

bool media_of_type(Span content_type, Media *media, Error *err)
{
    Span type = span_trim(span_cut(&content_type, ';'));
    for (size_t i = 0; i < COUNT_OF(MEDIA_TYPES); i++)
        if (span_is_like(type, MEDIA_TYPES[i].name)) {
            *media = MEDIA_TYPES[i].media;
            return true;
        }
    *media = MEDIA_JSON;
    return ends_with(type, "+json") ||
           error_set(err, ERROR_MEDIA_TYPE, "weir does not read %s; " MEDIA_TYPE_HINT, text_excerpt(type).text);
}

FileType file_type_by_name(Span name)
{
    FileType type = {.gzip = ends_with(name, ".gz")};
    name.size -= type.gzip ? strlen(".gz") : 0;
    for (size_t i = 0; i < COUNT_OF(FILE_ENDINGS); i++)
        if (ends_with(name, FILE_ENDINGS[i].ending))
            type.content_type = FILE_ENDINGS[i].type;
    return type;
}

/* Removes the text up to the next semicolon outside quotes. */
static Span cut_parameter(Span *header)
{
    size_t size = 0;
    for (bool quoted = false; size < header->size && (quoted || header->data[size] != ';'); size++)
        quoted ^= header->data[size] == '"';
    Span parameter = {header->data, size};
    *header = span_from(*header, MIN(size + 1, header->size));
    return parameter;
}

Span header_parameter(Span header, const char *name)
{
    span_cut(&header, ';');
    while (header.size) {
        Span value = cut_parameter(&header);
        if (!span_is_like(span_trim(span_cut(&value, '=')), name))
            continue;
        value = span_trim(value);
        bool quoted = value.size >= 2 && value.data[0] == '"' && value.data[value.size - 1] == '"';
        return quoted ? (Span){value.data + 1, value.size - 2} : value;
    }
    return (Span){0};
}
