sources += files(
  'check/check.c',
  'check/inspection.c',
  'check/targets.c',
  'hand_over.c',
  'journal.c',
  'migrate.c',
  'preset.c',
  'reload.c',
  'serve.c',
  'service.c',
  'source_try.c',
  'stop.c',
  'table/columns.c',
  'table/survey.c',
  'table/table.c',
  'command.c',
  'commands.c',
)

# The commands that talk to a running weir.
sources += files(
  'client.c',
  'remote.c',
  'remote_call.c',
  'remote_failed.c',
  'remote_jobs.c',
  'send/checkpoint.c',
  'send/chunks.c',
  'send/delivery.c',
  'send/input.c',
  'send/input_flags.c',
  'send/progress.c',
  'send/queue.c',
  'send/send.c',
)
sources += embed_statements.process('../../sql/statements/check.sql')
