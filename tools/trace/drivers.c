/* The drivers that this process has open. Each has its own set of wrappers. */

#define _GNU_SOURCE
#include "library.h"

#include <cuload.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"
#include "trace_facts.h"

trace_driver drivers[DRIVERS];

/* Tools that bundle libraries rename them as libcuda-HASH.so.1. */
int is_libcuda(const char *name) {
    return starts_with(name, "libcuda.") || starts_with(name, "libcuda-");
}

int is_named_as_driver(const struct link_map *map) {
    const char *file = basename(map->l_name), *chosen = getenv("CULOAD_DRIVER");
    return is_libcuda(object_soname(map)) || is_libcuda(file) ||
           (*file && chosen && strcmp(file, basename(chosen)) == 0);
}

/* The linker holds its lock, so no other thread opens or closes a driver meanwhile. */
int driver_take_over(const symbol_table *table) {
    /* cuload's shared library may go by the driver's name, and will open the real one. */
    if (!symbol_find(table, "cuDriverGetVersion") || symbol_find(table, "cuload_load")) return 1;
    int n = 0;
    while (n < DRIVERS && drivers[n].is_open)
        n++;
    if (n == DRIVERS) return 0;

    drivers[n] = (trace_driver){.table = *table, .is_open = 1};
    for (size_t i = 0; i < table->count; i++) {
        const char *symbol = symbol_name(table, i);
        int id = function_id(symbol);
        if (pretend_hides_symbol(symbol)) {
            symbol_redirect(table, i, NULL);
        } else if (id >= 0) {
            drivers[n].own[id] = symbol_address(table, i);
            symbol_redirect(table, i, wrappers[id][n]);
        }
    }
    session->found_driver = 1;
    for (const struct link_map *earlier = table->map->l_prev; earlier; earlier = earlier->l_prev)
        miss_check_imports(earlier);
    return 1;
}

/* The linker also says this at exit, while other threads may still be making calls. */
void driver_closed(const struct link_map *map) {
    for (int n = 0; n < DRIVERS; n++)
        if (drivers[n].table.map == map) drivers[n].is_open = 0;
}

void driver_meet(trace_driver *driver) {
    CUresult (*get_version)(int *) = (CUresult (*)(int *))driver->own[ID_cuDriverGetVersion];
    int version = 0;
    if (atomic_exchange(&driver->met, 1) || get_version(&version) != CUDA_SUCCESS) return;
    if (version < session->pretended) session->older_driver = version;
    if (pretend_version(version) > NEWEST_RELEASE) session->newer_driver = version;
}

any_function wrapper_for(any_function address) {
    for (int n = 0; n < DRIVERS; n++)
        for (int id = 0; drivers[n].is_open && id < FUNCTION_COUNT; id++)
            if (address == drivers[n].own[id] || address == wrappers[id][n]) return wrappers[id][n];
    return NULL;
}

any_function wrapped_by(any_function address, int *id) {
    for (int n = 0; n < DRIVERS; n++)
        for (*id = 0; drivers[n].is_open && *id < FUNCTION_COUNT; ++*id)
            if (address == wrappers[*id][n]) return drivers[n].own[*id];
    return NULL;
}
