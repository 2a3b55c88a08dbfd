/* A DLL with no dllexport of its own exports every global symbol, and GCC has no hidden visibility
 * on Windows. So the linker is told of each function, by the directive that Clang would write. */

/* The operand gives the function's symbol, with any prefix. */
#define CUL_DO_NOT_EXPORT(function)                                                                \
    __asm__(".section .drectve\n.ascii \" -exclude-symbols:%p0\"\n.section .text$cul_exports"      \
            :                                                                                      \
            : "X"(function));

/* clang-format off */
#define CUL_OWN_FUNCTIONS(X) \
    X(cuload_load) X(cuload_load_with) X(cuload_resolve_all) X(cuload_driver_version) \
    X(cuload_driver_path) X(cuload_has) X(cuload_symbol) X(cuload_last_error) X(cuload_take_error)
/* clang-format on */

/* Never called. It names its section so that the directives can return to it. */
static __attribute__((used, section(".text$cul_exports"))) void cul_exclude_from_exports(void) {
    CUL_OWN_FUNCTIONS(CUL_DO_NOT_EXPORT)
#include "exclusions.inc"
}
