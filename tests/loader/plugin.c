/* A plugin with its own copy of the loader. */
#include <cuload.h>

void host_constructor_hook(void);

__attribute__((constructor)) static void loaded(void) {
    host_constructor_hook();
}

int plugin_init(void) {
    return cuInit(0);
}

static void *nothing(const char *symbol, void *user) {
    (void)symbol;
    return user;
}

int plugin_mock(void) {
    return cuload_load_with(nothing, NULL);
}
