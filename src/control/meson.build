sources += files(
  'categories.c',
  'control.c',
  'desk.c',
  'exposition.c',
  'heartbeat.c',
  'link.c',
  'procedures.c',
  'recovery.c',
  'requests.c',
  'status.c',
  'steps.c',
  'survey.c',
  'targets.c',
  'upkeep.c',
  'waits.c',
)
sources += embed_statements.process('../../sql/statements/control.sql')
