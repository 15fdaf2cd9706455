sources += files(
  'queue.c',
  'queues.c',
)
