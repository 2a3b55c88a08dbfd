# Builds the committed pair as a subproject, so it needs no generator. See docs/integrating.md.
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

# Static whatever default_library says: a library that links it has no other file to ship.
archive = static_library(
  'cuload',
  'src/cuload.c',
  c_args: flags,
  include_directories: 'include',
  dependencies: cc.find_library('dl', required: false),
  pic: true,
)

cuload_dep = declare_dependency(link_with: archive, include_directories: 'include')
cuload_compat_dep = declare_dependency(
  dependencies: cuload_dep,
  include_directories: 'include/compat',
)

meson.override_dependency('cuload', cuload_dep)
meson.override_dependency('cuload-compat', cuload_compat_dep)
