sources += files(
  'fault.c',
  'params.c',
  'pg.c',
)
