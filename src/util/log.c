/* Writes log lines, as text or JSON. */
#include "util/log.h"

#include "util/clock.h"
#include "util/text.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int lowest_level = LOG_INFO;
static atomic_int line_format = LOG_TEXT;

void log_configure(LogLevel lowest, LogFormat format)
{
    lowest_level = (int)lowest;
    line_format = (int)format;
}

/* The size of the control character or line separator that begins this valid UTF-8, or 0. */
static size_t control_size(const unsigned char *c)
{
    if (c[0] == 0xe2) /* U+2028 and U+2029, and the marks after them that reorder text */
        return c[1] == 0x80 && c[2] >= 0xa8 && c[2] <= 0xae ? 3 : 0;
    if (c[0] == 0xc2)
        return c[1] < 0xa0 ? 2 : 0;
    return c[0] < ' ' || c[0] == 0x7f;
}

void log_write(LogLevel level, const char *format, ...)
{
    static const char *const LEVELS[] = {"debug", "info", "warning", "error"};
    if ((int)level < lowest_level)
        return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_replace_invalid(message);
    for (char *c = message; *c; c++) /* so that quoted input cannot forge a line or send terminal escapes */
        memset(c, ' ', control_size((const unsigned char *)c));

    SCOPED(Buffer) line = {0};
    Timestamp now = clock_format(clock_wall());
    if (line_format == LOG_JSON) {
        buffer_printf(&line, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":", now.text, LEVELS[level]);
        text_add_json(&line, span_of(message));
        buffer_add_text(&line, "}\n");
    } else {
        buffer_printf(&line, "%s %-7s %s\n", now.text, LEVELS[level], message);
    }
    fwrite(line.data, 1, line.size, stderr);
}
