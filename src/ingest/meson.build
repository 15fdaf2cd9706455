sources += files(
  'intake.c',
  'keys.c',
  'parameters.c',
  'post.c',
)
