/* GCC's link-time optimiser warns if a struct that is passed by value has other members in the
 * caller, as it may from one release to the next, though its ABI is the same. So such a function
 * is static, and its symbol is an alias whose prototype leaves the struct incomplete. */

struct cul_any;

#define CUL_QUOTE(text) #text
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations. */
#define CUL_UNTYPED_ALIAS(function, types)                                                         \
    __typeof__(function) function __asm__("cul_typed_" CUL_QUOTE(function));                       \
    CULOAD_API cul_public_status cul_untyped_##function types __asm__(CUL_QUOTE(function))         \
        __attribute__((alias("cul_typed_" CUL_QUOTE(function))));
/* NOLINTEND(bugprone-macro-parentheses) */

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattribute-alias"
#pragma GCC diagnostic ignored "-Wredundant-decls"
#include "aliases.inc"
#pragma GCC diagnostic pop
