/* What Windows needs said of each function. */

/* A caller whose header says dllimport calls through a pointer of this name, which an import
 * library would have had. */
#ifdef __cplusplus
#  define CUL_IMPORTABLE(pointer, function)                                                        \
      extern "C" {                                                                                 \
      void *pointer = (void *)(uintptr_t)(function);                                               \
      }
#else
#  define CUL_IMPORTABLE(pointer, function)                                                        \
      extern void (*(pointer))(void);                                                              \
      void (*(pointer))(void) = (void (*)(void))(function);
#endif
#ifndef CULOAD_SHARED
#  include "imports.inc"
#endif

/* A DLL with no dllexport of its own exports every global symbol, and GCC has no hidden visibility
 * on Windows. So the linker is told of each function, by the directive that Clang would write. */
#ifdef CUL_EXCLUDE_BY_DIRECTIVE

/* The operand gives the function's symbol, with any prefix. */
#  define CUL_DO_NOT_EXPORT(function)                                                              \
      __asm__(".section .drectve\n.ascii \" -exclude-symbols:%p0\"\n.section .text$cul_exports"    \
              :                                                                                    \
              : "X"(function));

/* Never called. It names its section so that the directives can return to it. */
static __attribute__((used, section(".text$cul_exports"))) void cul_exclude_from_exports(void) {
#  include "exclusions.inc"
}

#endif
