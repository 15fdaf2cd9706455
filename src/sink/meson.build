sources += files(
  'binary.c',
  'function.c',
  'webhook.c',
  'copy.c',
  'fold.c',
  'plan.c',
  'sink.c',
  'statement.c',
)
