/* Prints what the C compiler makes of cuload.h, as src/main.rs prints what rustc makes of the
 * crate: the layouts if there is an argument, and otherwise one major version and stream mode.
 * HEADER names another library's header in its place. */

#ifdef HEADER
#  include HEADER
#  define SYMBOL(name) #name
#else
/* The first inclusion declares the interop parts without their headers; the second binds names. */
#  define CULOAD_EVERY_SYMBOL
#  include "cuload.h"
#  undef CULOAD_EVERY_SYMBOL
#  include "cuload.h"
#  define cuload_has(symbol) symbol
#  define SYMBOL(name) CULOAD_HAS(name)
#endif

#include <stddef.h>
#include <stdio.h>

static void print(const char *name, long long first, long long second) {
    printf("%s %lld %lld\n", name, first, second);
}

#define LAYOUT(type) print(#type, sizeof(type), _Alignof(type))
#define MEMBER(type, path) print(#type "." #path, offsetof(type, path), sizeof(((type *)0)->path))
#define SIZE(type) print(#type, sizeof(type), 0)
#define VALUE(name) print(#name, (long long)(name), 0)
#define STAMP(type, constant) print(#type "::default", constant, 0)
#define TEXT(name) printf("%s %s\n", #name, name)
#define NAME(name) printf("%s %s\n", #name, SYMBOL(name))

int main(int count, char **arguments) {
    (void)arguments;
    if (count > 1) {
#include "layouts.inc"
    } else {
#include "view.inc"
    }
}
