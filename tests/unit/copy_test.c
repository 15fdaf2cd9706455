/* Escaping cells for COPY's text format. */
#include "../../src/target/table/copy.h"

#include "run.h"

START_TEST(cells_are_split_by_tabs_and_null_is_not_the_empty_text)
{
    SCOPED(Buffer) out = {0};
    copy_add_row(&out, (Span[]){SPAN("a"), {0}, SPAN(""), SPAN("\\N")}, 4);
    copy_add_row(&out, (Span[]){SPAN("\\.")}, 1);
    ck_assert_str_eq(buffer_text(&out), "a\t\\N\t\t\\\\N\n\\\\.\n");
}
END_TEST

static void add_escaped(Buffer *out, char c)
{
    const char *special = "\\\n\r\t", *found = strchr(special, c);
    if (found)
        buffer_printf(out, "\\%c", "\\nrt"[found - special]);
    else
        buffer_add_char(out, c);
}

/* The cell is allocated to size, so that a sanitizer sees any read past it. */
static bool is_escaped_right(size_t size, size_t place, char c, char filler)
{
    AUTO(char) cell = memset(memory_zeroed(size, 1), filler, size);
    cell[place] = c;
    SCOPED(Buffer) out = {0};
    SCOPED(Buffer) wanted = {0};
    copy_add_row(&out, &(Span){cell, size}, 1);
    for (size_t i = 0; i < size; i++)
        add_escaped(&wanted, cell[i]);
    buffer_add_char(&wanted, '\n');
    return span_equal(buffer_span(&out), buffer_span(&wanted));
}

START_TEST(every_byte_is_escaped_right_at_every_offset)
{
    for (size_t size = 1; size <= 40; size++)
        for (size_t place = 0; place < size; place++)
            for (int c = 1; c < 256; c++)
                if (!is_escaped_right(size, place, (char)c, 'x') || !is_escaped_right(size, place, (char)c, '\\'))
                    ck_abort_msg("byte %d at %zu of %zu", c, place, size);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("copy");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, cells_are_split_by_tabs_and_null_is_not_the_empty_text);
    tcase_add_test(tests, every_byte_is_escaped_right_at_every_offset);
    return run_tests("copy", tests);
}
