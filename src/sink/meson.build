sources += files(
  'function.c',
  'webhook.c',
)
