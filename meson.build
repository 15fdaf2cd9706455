project('weir', 'c', 'cpp', # C++ only to call RE2
  version: '0.3.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=release', 'warning_level=2', 'b_lto=true', 'b_pie=true'])

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wno-missing-field-initializers',
  language: 'c')

# Hardening, in every kind of build. A builder's own CFLAGS come later, so they win.
is_sanitized = get_option('b_sanitize') != 'none'
add_project_arguments('-fstack-protector-strong', language: ['c', 'cpp'])
add_project_link_arguments('-Wl,-z,relro,-z,now', language: ['c', 'cpp'])
if not is_sanitized # the sanitizers do not see into glibc's fortified functions
  add_project_arguments('-include', meson.project_source_root() / 'include/util/hardening.h', language: 'c')
  if get_option('buildtype') in ['debug', 'plain']
    add_project_arguments('-Og', language: 'c') # glibc fortifies nothing at -O0
  endif
endif

# Link-time optimisation makes up for those checks. Builds for tests and debugging are better off with a quick link.
if is_sanitized or get_option('optimization') in ['0', 'g', '1']
  add_project_arguments('-fno-lto', language: ['c', 'cpp'])
  add_project_link_arguments('-fno-lto', language: ['c', 'cpp'])
elif compiler.get_id() == 'gcc' # it would link several partitions one by one, and warn of that
  add_project_link_arguments('-flto-partition=one', language: ['c', 'cpp'])
endif

libraries = [
  dependency('threads'),
  dependency('gnutls'),
  dependency('hiredis', version: '>= 0.14'),
  dependency('libcjson'),
  dependency('libcurl', version: '>= 7.87'),
  dependency('libmicrohttpd', version: '>= 0.9.75'),
  dependency('libpq', version: '>= 14'),
  dependency('libprotobuf-c', version: '>= 1.4.1'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('libzstd'),
  dependency('re2'),
  dependency('zlib'),
  compiler.find_library('csv'),
  compiler.find_library('m'),
  compiler.find_library('snappy'),
  compiler.find_library('unistring'),
]

# Each gives a header of the file's name: see scripts/embed.
embed_script = find_program('scripts/embed')
embed_statements = generator(embed_script, output: '@PLAINNAME@.h', arguments: ['statements', '@OUTPUT@', '@INPUT@'])
embed_file = generator(embed_script, output: '@PLAINNAME@.h', arguments: ['files', '@OUTPUT@', '@INPUT@'])

sources = []
subdir('sql')
foreach module : ['util', 'job', 'pg', 'metrics', 'http_client', 'decode', 'db', 'auth', 'value', 'config', 'table', 'store',
                  'target', 'queue', 'source', 'ingest', 'worker', 'status', 'maintenance', 'admin', 'http', 'cli']
  subdir('src' / module)
endforeach
subdir('dashboard')
subdir('presets')

headers = include_directories('include')
core = declare_dependency(
  # Hidden, or a function of weir would replace a library's of the same name.
  link_with: static_library('weir', sources, include_directories: headers, dependencies: libraries,
                            gnu_symbol_visibility: 'hidden'),
  include_directories: headers,
  dependencies: libraries)

executable('weir', 'src/cli/main.c', dependencies: core, install: true)

subdir('docs')
subdir('tests/unit')
subdir('tests/fuzz')
