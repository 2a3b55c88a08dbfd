/* Prints what the C compiler makes of cuload.h, as src/main.rs prints what rustc makes of the
 * crate: the layouts if there is an argument, and otherwise one major version and stream mode. */

/* The first inclusion declares the interop parts without their headers; the second binds names. */
#define CULOAD_EVERY_SYMBOL
#include "cuload.h"
#undef CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <stddef.h>
#include <stdio.h>

#define cuload_has(symbol) symbol

static void print(const char *name, long long first, long long second) {
    printf("%s %lld %lld\n", name, first, second);
}

#define LAYOUT(type) print(#type, sizeof(type), _Alignof(type))
#define MEMBER(type, path) print(#type "." #path, offsetof(type, path), sizeof(((type *)0)->path))
#define SIZE(type) print(#type, sizeof(type), 0)
#define VALUE(name) print(#name, (long long)(name), 0)
#define NAME(name) printf("%s %s\n", #name, CULOAD_HAS(name))

int main(int count, char **arguments) {
    (void)arguments;
    if (count > 1) {
#include "layouts.inc"
    } else {
#include "view.inc"
    }
}
