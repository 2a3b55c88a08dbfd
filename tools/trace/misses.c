/* Notices look-ups of functions that the driver lacks. A program's call of such a function fails
 * in the program's own loader or the linker, so the look-up is all that the tracer can see of it.
 */

#define _GNU_SOURCE
#include "library.h"

#include <dlfcn.h>
#include <unistd.h>

void miss_note(int id) {
    uint64_t earlier = atomic_exchange(&session->last_miss[id], ++session->misses);
    if (earlier || !session->recording || !session->selected[id]) return;
    trace_record record = {
        .process = getpid(), .thread = thread_id(), .function = (uint16_t)id, .kind = RECORD_MISS};
    queue_send(&record, 1);
}

static int a_driver_lacks(int id) {
    for (int n = 0; n < DRIVERS; n++)
        if (drivers[n].is_open && !drivers[n].own[id]) return 1;
    return 0;
}

void miss_check_dlsym(void *(*real_dlsym)(void *, const char *), void *handle, const char *symbol) {
    int id = function_id(symbol);
    if (id < 0 || !a_driver_lacks(id) || calls_in_driver()) return;
    /* The handle may be that of another library, which has the function. The two special handles
     * cannot be tried from here, since what they mean depends on the caller. */
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !real_dlsym(handle, symbol)) miss_note(id);
}

static void check_import(const char *symbol) {
    int id = function_id(symbol);
    if (id >= 0 && a_driver_lacks(id)) miss_note(id);
}

static int is_any_driver_open(void) {
    for (int n = 0; n < DRIVERS; n++)
        if (drivers[n].is_open) return 1;
    return 0;
}

/* A library may leave -lcuda to the program, which is the first object. */
void miss_check_imports(const struct link_map *map) {
    if (!is_any_driver_open()) return; /* opening one checks the objects before it */
    const struct link_map *program = map;
    while (program->l_prev)
        program = program->l_prev;
    if (object_links_to(map, is_libcuda) || object_links_to(program, is_libcuda))
        object_each_import(map, check_import);
}
