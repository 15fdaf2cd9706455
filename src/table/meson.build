sources += files(
  'binder.c',
  'cell.c',
  'layout.c',
  'names.c',
  'repeats.c',
  'row_error.c',
  'settings.c',
  'shapes.c',
  'table.c',
)
