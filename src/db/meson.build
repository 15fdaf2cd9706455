sources += files(
  'backend.c',
  'batch_result.c',
  'batch_start.c',
  'call.c',
  'calls.c',
  'counts.c',
  'groups.c',
  'requests.c',
  'returned.c',
  'row.c',
  'schema.c',
  'shared_pg.c',
  'stats.c',
  'waiting.c',
)

sources += embed_statements.process('../../sql/statements/shared_pg.sql', '../../sql/statements/schema.sql')
sources += custom_target(output: 'migrations.h', input: migrations,
                         command: [embed_script, 'files', '@OUTPUT@', '@INPUT@'])
sources += custom_target(output: 'functions.h', input: functions,
                         command: [embed_script, 'functions', '@OUTPUT@', '@INPUT@'])
