sources += files(
  'intake.c',
  'keys.c',
  'labels.c',
  'parameters.c',
  'post.c',
)
