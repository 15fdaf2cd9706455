sources += files('cloudevents.c', 'loki.c', 'otlp.c', 'plain.c', 'prometheus.c', 'protobuf.c', 'protocols.c', 'segment.c',
                 'slack.c', 'splunk.c')

generated = []
generated_headers = []
foreach name : ['loki', 'otlp', 'prometheus']
  compiled = custom_target(input: name + '.proto', output: [name + '.pb-c.c', name + '.pb-c.h'],
                           command: [find_program('protoc'), '--proto_path=' + meson.current_source_dir(),
                                     '--c_out=@OUTDIR@', '@PLAINNAME@'])
  generated += compiled
  generated_headers += compiled[1]
endforeach
# A library of its own, because the generated code does not pass weir's warnings.
libraries += declare_dependency(
  link_with: static_library('messages', generated, dependencies: libraries, c_args: '-w', gnu_symbol_visibility: 'hidden'),
  sources: generated_headers)
