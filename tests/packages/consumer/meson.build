project('consumer', 'c')

cuload = dependency('cuload', fallback: 'cuload')
executable('app', 'main.c', dependencies: cuload)

compat = dependency('cuload-compat', fallback: 'cuload')
executable('ported', 'main.c', c_args: '-DCOMPAT', dependencies: compat)

shared_library('plugin', 'main.c', dependencies: cuload)

# A program for each of the other libraries, built only when asked for.
others = []
foreach name : ['nvrtc', 'nvjitlink', 'nvml']
  own = dependency('cuload-' + name, fallback: 'cuload')
  others += executable(name + '-app', name + '.c', dependencies: own, build_by_default: false)

  compat = dependency('cuload-' + name + '-compat', fallback: 'cuload')
  others += executable(
    name + '-ported', name + '.c', c_args: '-DCOMPAT', dependencies: compat, build_by_default: false,
  )
endforeach
alias_target('others', others)
