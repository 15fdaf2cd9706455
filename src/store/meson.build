sources += files(
  'data_dir.c',
  'journal/journal.c',
  'journal/lane.c',
  'journal/layout.c',
  'journal/read.c',
  'journal/recover.c',
  'journal/scan.c',
  'journal/trim.c',
  'journal/write.c',
  'spool.c',
  'stores.c',
)
