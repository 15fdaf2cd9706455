foreach name : ['limits', 'order', 'outcome', 'scheduler', 'verdict']
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core, check], build_by_default: false))
endforeach
