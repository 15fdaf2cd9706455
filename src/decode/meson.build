sources += files(
  'json.c',
  'scanner.c',
)
