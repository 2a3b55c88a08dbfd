# Builds the committed pairs as a subproject, so it needs no generator. See docs/integrating.md.
project('cuload', 'c', version: files('VERSION'), license: 'MIT', meson_version: '>=0.57')

cc = meson.get_compiler('c')

# With a section for each function and slot, the linker can drop those that are never called.
if cc.get_argument_syntax() == 'msvc'
  flags = ['/Gy', '/Gw']
else
  flags = ['-ffunction-sections', '-fdata-sections']
endif
if get_option('no_checks')
  flags += '-DCULOAD_NO_CHECKS'
endif

dl = cc.find_library('dl', required: false)

# The driver's names have no suffix.
foreach suffix : ['', '-nvrtc', '-nvjitlink', '-nvml']
  package = 'cuload' + suffix
  stem = package.underscorify()

  # Static whatever default_library says: a library that links it has no other file to ship.
  archive = static_library(
    stem,
    'src' / stem + '.c',
    c_args: flags,
    include_directories: 'include',
    dependencies: dl,
    pic: true,
    build_by_default: not meson.is_subproject(),
  )
  own = declare_dependency(link_with: archive, include_directories: 'include')
  compat = declare_dependency(dependencies: own, include_directories: 'include/compat' + suffix)

  set_variable(stem + '_dep', own)
  set_variable(stem + '_compat_dep', compat)
  meson.override_dependency(package, own)
  meson.override_dependency(package + '-compat', compat)
endforeach
