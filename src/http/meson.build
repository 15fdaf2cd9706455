sources += files(
  'access.c',
  'budget.c',
  'certificate.c',
  'client.c',
  'exchange.c',
  'head.c',
  'linger.c',
  'listener.c',
  'loop.c',
  'openapi.c',
  'pages.c',
  'posting.c',
  'problem.c',
  'reply.c',
  'request.c',
  'routes.c',
  'server.c',
  'steering.c',
)

# Each has a line in PAGES, in pages.c.
dashboard = files(
  'dashboard/api.js',
  'dashboard/base.css',
  'dashboard/calls.js',
  'dashboard/causes.js',
  'dashboard/chart.js',
  'dashboard/dom.js',
  'dashboard/failed.js',
  'dashboard/format.js',
  'dashboard/history.js',
  'dashboard/icon.svg',
  'dashboard/index.html',
  'dashboard/main.js',
  'dashboard/mend.js',
  'dashboard/overview.js',
  'dashboard/panels.css',
  'dashboard/poll.js',
  'dashboard/post.js',
  'dashboard/queues.js',
  'dashboard/token.js',
  'dashboard/widgets.js',
  'dashboard/workers.js',
)
sources += custom_target('dashboard.h', input: dashboard, output: 'dashboard.h',
                         command: [embed_script, 'files', '@OUTPUT@', '@INPUT@'])

openapi_json = custom_target('openapi.json', input: '../../openapi.yaml', output: 'openapi.json',
                             command: [find_program('../../scripts/yaml-to-json'), '@INPUT@', '@OUTPUT@'])
sources += custom_target('openapi.json.h', input: openapi_json, output: 'openapi.json.h',
                         command: [embed_script, 'files', '@OUTPUT@', '@INPUT@'])
