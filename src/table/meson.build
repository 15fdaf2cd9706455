sources += files(
  'binder.c',
  'cell.c',
  'error_list.c',
  'layout.c',
  'marks.c',
  'names.c',
  'privileges.c',
  'repeats.c',
  'settings.c',
  'shapes.c',
  'table.c',
)
