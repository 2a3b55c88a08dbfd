project('consumer', 'c')

cuload = dependency('cuload', fallback: 'cuload')
executable('app', 'main.c', dependencies: cuload)

compat = dependency('cuload-compat', fallback: 'cuload')
executable('ported', 'main.c', c_args: '-DCOMPAT', dependencies: compat)

shared_library('plugin', 'main.c', dependencies: cuload)
