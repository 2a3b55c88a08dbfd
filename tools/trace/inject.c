/* --inject: which calls fail. Each process counts the calls of each name, whatever the variant. */

#define _GNU_SOURCE
#include "library.h"

#include <string.h>

static _Atomic uint64_t counts[MOST_INJECTIONS][FUNCTION_COUNT];

int inject_error(int id) {
    trace_injection *chosen = NULL;
    for (int i = 0; i < session->injection_count; i++) {
        trace_injection *rule = &session->injections[i];
        if (!rule->selected[id]) continue;
        uint64_t number = ++counts[i][trace_functions[id].family];
        if (number < rule->first || number > rule->last) continue;
        if ((number - rule->first) % rule->step == 0) chosen = rule;
    }
    if (!chosen) return 0;
    chosen->used = 1;
    return chosen->error;
}

void inject_restart_count(void) {
    memset(counts, 0, (size_t)session->injection_count * sizeof *counts);
}
