sources += files(
  'metrics.c',
)
