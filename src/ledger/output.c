#include "ledger/output.h"

#include "batch.sql.h"
#include "ledger/sheet.h"

void output_cut(Output *output, size_t count)
{
    while (output->count > count)
        free(output->items[--output->count].text);
}

void output_free(Output *output)
{
    output_cut(output, 0);
    VECTOR_FREE(output);
    *output = (Output){0};
}

bool ledger_add_output(Pg *pg, const Output *output, Error *err)
{
    SCOPED(Sheet) sheet = {0};
    VECTOR_EACH (line, output) {
        sheet_text(&sheet, line->group.text);
        sheet_text(&sheet, line->job.text);
        sheet_integer(&sheet, line->row);
        sheet_integer(&sheet, line->attempt);
        sheet_integer(&sheet, line->number);
        sheet_text(&sheet, line->text);
        sheet_integer(&sheet, line->flushed);
        sheet_end_row(&sheet);
    }
    SCOPED(PgParams) params = {0};
    return sheet_run(&sheet, pg, SQL_ADD_OUTPUT, &params, err);
}
