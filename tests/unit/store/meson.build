rig = static_library('rig', 'rig.c', 'disk.c', dependencies: [core, check], build_by_default: false)

foreach name : ['address', 'concurrency', 'durability', 'journal', 'power_cut', 'ring', 'spool', 'wal']
  program = executable(name + '_test', name + '_test.c', link_with: rig, dependencies: [core, check],
                       build_by_default: false)
  if name == 'spool'
    test(name, find_program('/usr/bin/python3', required: false, disabler: true),
         args: [files('with_postgres.py'), program], timeout: 600)
  elif name == 'power_cut' # the longest, so it starts first; its disk is simulated
    test(name, program, timeout: 600, priority: 1, env: {'TMPDIR': '/dev/shm'})
  else
    test(name, program, timeout: 600)
  endif
endforeach
