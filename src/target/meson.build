sources += files(
  'function/call.c',
  'function/function.c',
  'row_loop.c',
  'row_loop_block.c',
  'table/binary.c',
  'table/copy.c',
  'table/merge.c',
  'table/plan.c',
  'table/sink.c',
  'table/statement.c',
  'url/webhook.c',
)
sources += embed_statements.process('../../sql/statements/row_loop.sql')
