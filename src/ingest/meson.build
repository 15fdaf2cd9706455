sources += files(
  'append.c',
  'intake.c',
  'key_cache.c',
  'key_scope.c',
  'recent_jobs.c',
  'parameters.c',
  'post.c',
)
