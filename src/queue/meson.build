sources += files(
  'commits.c',
  'lanes.c',
  'notes.c',
  'process.c',
  'queue.c',
  'queues.c',
)
