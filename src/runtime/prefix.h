/* This copy's symbols bear a prefix. Only the linker sees it: to the preprocessor, the compiler and
 * the library every name is what it was. */
#ifndef CULOAD_H
#  ifndef __PRAGMA_REDEFINE_EXTNAME
#    error "a cuload with a prefix needs GCC or Clang"
#  endif
#  undef CULOAD_ALIAS_BY_VALUE /* an alias would not get the prefix */
#  include "renames.inc"
#endif
