/* Calls RE2, which has no interface for C. */
#include <re2/re2.h>

extern "C" {
#include "decode/regex.h"
}

struct Regex : RE2 {
    using RE2::RE2;
};

/* Whether it has any of RE2's own syntax that changes what a dot means: (?s), \Q...\E, [[:alpha:].] or [].]. */
static bool has_re2_dots(const std::string &pattern)
{
    return RE2::PartialMatch(pattern, R"re(\(\?[imU-]*s|\\Q|\[:\^?[a-z]+:\]|\[\^?\])re");
}

/* In RFC 9485 a dot matches neither kind of line break. In RE2 it matches a carriage return. */
static std::string with_dots_spelled_out(const std::string &pattern)
{
    if (has_re2_dots(pattern))
        return pattern;
    std::string result;
    bool in_class = false, escaped = false;
    for (char c : pattern) {
        result += c == '.' && !in_class && !escaped ? "[^\\n\\r]" : std::string(1, c);
        in_class = escaped ? in_class : c == '[' || (in_class && c != ']');
        escaped = c == '\\' && !escaped;
    }
    return result;
}

Regex *regex_new(const char *pattern, size_t size, Error *err)
{
    RE2::Options options(RE2::Quiet);
    options.set_never_capture(true);
    auto *regex = new Regex(with_dots_spelled_out({pattern, size}), options);
    if (regex->ok())
        return regex;
    error_set(err, ERROR_USAGE, "the regular expression is wrong: %s", regex->error().c_str());
    delete regex;
    return nullptr;
}

void regex_free(Regex *regex)
{
    delete regex;
}

bool regex_match(const Regex *regex, const char *text, size_t size)
{
    return RE2::FullMatch({text, size}, *regex);
}

bool regex_search(const Regex *regex, const char *text, size_t size)
{
    return RE2::PartialMatch({text, size}, *regex);
}
