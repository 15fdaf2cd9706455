sources += files(
  'callback/callback.c',
  'cell.c',
  'function/call.c',
  'function/function.c',
  'payload.c',
  'row_loop.c',
  'table/binary.c',
  'table/copy.c',
  'table/keys.c',
  'table/merge.c',
  'table/plan.c',
  'table/statement.c',
  'table/table.c',
  'target.c',
  'url/url.c',
  'url/webhook.c',
)
sources += embed_statements.process('../../sql/statements/row_loop.sql')
