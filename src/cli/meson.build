sources += files(
  'migrate.c',
  'reload.c',
  'serve.c',
  'service.c',
  'commands.c',
)
