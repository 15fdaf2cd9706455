sources += files(
  'commands.c',
)
