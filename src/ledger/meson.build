sources += files(
  'books.c',
  'calls.c',
  'opening.c',
  'output.c',
  'schema.c',
  'sheet.c',
)

sources += embed_statements.process(
  '../../sql/statements/batch.sql',
  '../../sql/statements/calls.sql',
  '../../sql/statements/schema.sql',
)

sources += custom_target(
  output: 'migrations.h',
  command: [embed_script, 'files', '@OUTPUT@', '@INPUT@'],
  input: files(
    '../../sql/migrations/001_tables.sql',
    '../../sql/migrations/002_describe.sql',
    '../../sql/migrations/003_batch.sql',
    '../../sql/migrations/004_control.sql',
    '../../sql/migrations/005_functions.sql',
    '../../sql/migrations/006_job_routes.sql',
    '../../sql/migrations/007_queue_routes.sql',
    '../../sql/migrations/008_failed_routes.sql',
    '../../sql/migrations/009_group_routes.sql',
    '../../sql/migrations/010_pruning.sql',
  ))
