/* Follows JSON byte by byte, with a stack of the open arrays and objects, and copies the values at a path. */
#include "decode/path_filter.h"

#include "../json/scanner.h"
#include "decode/json.h"
#include "util/take.h"

enum { MAX_DEPTH = PATH_MAX_STEPS + JSON_MAX_DEPTH, MAX_KEY_BYTES = 6 * PATH_MAX_BYTES + 2 /* with escapes */ };

typedef enum { EXPECT_VALUE, EXPECT_KEY, EXPECT_COLON, EXPECT_COMMA, IN_KEY, IN_STRING, IN_WORD } State;

typedef struct {
    char closer;
    uint64_t index; /* of the current element */
    bool on_path;   /* all the steps up to this container match */
} Container;

struct PathFilter {
    const JsonPath *path;
    State state;
    Container open[MAX_DEPTH];
    size_t depth;
    bool just_opened, after_backslash;
    bool copying, found;
    Buffer key; /* the latest in an object on the path, with its quotes */
    Arena arena;
};

PathFilter *path_filter_new(const JsonPath *path)
{
    PathFilter *filter = NEW(PathFilter);
    filter->path = path;
    return filter;
}

void path_filter_free(PathFilter *filter)
{
    buffer_free(&filter->key);
    arena_free(&filter->arena);
    free(filter);
}

static bool key_is(PathFilter *filter, Span name)
{
    Field key;
    Error ignored;
    arena_reset(&filter->arena);
    return json_read_value(buffer_span(&filter->key), &key, &ignored) &&
           span_equal(json_unescape(&key, &filter->arena), name);
}

/* Whether the value that begins now matches all the steps up to its depth. */
static bool is_on_path(PathFilter *filter)
{
    if (!filter->depth)
        return true;
    const Container *parent = &filter->open[filter->depth - 1];
    if (!parent->on_path || filter->depth > filter->path->count)
        return false;
    const PathStep *step = &filter->path->steps[filter->depth - 1];
    if (step->kind == STEP_EACH)
        return true;
    return parent->closer == ']' ? step->kind == STEP_INDEX && step->index == parent->index
                                 : step->kind == STEP_NAME && key_is(filter, step->name);
}

static bool is_word_character(char c)
{
    return is_letter(c) || is_digit(c) || c == '-' || c == '+' || c == '.';
}

static bool begin_value(PathFilter *filter, char c)
{
    const JsonPath *path = filter->path;
    bool on_path = is_on_path(filter), container = c == '{' || c == '[';
    filter->copying |= on_path && filter->depth == path->count;
    filter->found |= filter->copying || (on_path && container && path->steps[filter->depth].kind == STEP_EACH &&
                                         filter->depth + 1 == path->count);
    if (!container) {
        filter->state = c == '"' ? IN_STRING : IN_WORD;
        return c == '"' || is_word_character(c);
    }
    if (filter->depth == MAX_DEPTH)
        return false;
    filter->open[filter->depth++] = (Container){c == '{' ? '}' : ']', 0, on_path};
    filter->state = c == '{' ? EXPECT_KEY : EXPECT_VALUE;
    filter->just_opened = true;
    return true;
}

/* At the top, one document may follow another. */
static void end_value(PathFilter *filter)
{
    filter->state = filter->depth ? EXPECT_COMMA : EXPECT_VALUE;
}

static void read_in_string(PathFilter *filter, char c)
{
    bool ends = c == '"' && !filter->after_backslash;
    filter->after_backslash = c == '\\' && !filter->after_backslash;
    if (filter->state == IN_KEY && !filter->copying && filter->key.size < MAX_KEY_BYTES)
        buffer_add_char(&filter->key, c);
    if (ends && filter->state == IN_KEY)
        filter->state = EXPECT_COLON;
    else if (ends)
        end_value(filter);
}

/* Reads a character between strings and words that is no blank. */
static bool read_mark(PathFilter *filter, char c)
{
    Container *container = filter->depth ? &filter->open[filter->depth - 1] : NULL;
    bool may_close = filter->state == EXPECT_COMMA || filter->just_opened;
    filter->just_opened = false;
    if (container && may_close && c == container->closer) {
        filter->depth--;
        end_value(filter);
        return true;
    }
    if (!container || filter->state == EXPECT_VALUE)
        return begin_value(filter, c);
    if (filter->state == EXPECT_KEY) {
        filter->key.size = 0;
        buffer_add_char(&filter->key, c);
        filter->state = IN_KEY;
        return c == '"';
    }
    if (filter->state == EXPECT_COLON) {
        filter->state = EXPECT_VALUE;
        return c == ':';
    }
    container->index++;
    filter->state = container->closer == '}' ? EXPECT_KEY : EXPECT_VALUE;
    return c == ',';
}

static void stop_copying_after_value(PathFilter *filter, Buffer *out)
{
    if (filter->copying && filter->depth == filter->path->count && filter->state < IN_KEY) {
        filter->copying = false;
        buffer_add_char(out, ' ');
    }
}

bool path_filter_add(PathFilter *filter, Span piece, Buffer *out, Error *err)
{
    for (size_t i = 0; i < piece.size; i++) {
        char c = piece.data[i];
        if (filter->state == IN_WORD && !is_word_character(c)) {
            end_value(filter);
            stop_copying_after_value(filter, out);
        }
        if (filter->state == IN_KEY || filter->state == IN_STRING)
            read_in_string(filter, c);
        else if (filter->state != IN_WORD && !is_blank(c) && !read_mark(filter, c))
            return scan_error(&(Scanner){piece.data + i, piece.data + piece.size, "this cannot stand here"}, err);
        if (filter->copying || c == '\n' || c == '\r')
            buffer_add_char(out, c);
        stop_copying_after_value(filter, out);
    }
    return true;
}

bool path_filter_end(PathFilter *filter, Error *err)
{
    if (filter->depth || filter->state == IN_STRING)
        return error_set(err, ERROR_UNREADABLE, "the JSON ends too soon");
    return filter->found || error_set(err, ERROR_UNREADABLE, "the JSON has nothing at %s", filter->path->text);
}
