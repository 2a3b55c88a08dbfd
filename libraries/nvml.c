/* What is particular to NVML. */

#include "lack.c"

/* NVML says "12.575.57.08": the major version, and the driver's own. */
static int cul_ask_release(void) {
    static const struct {
        int release, branch;
    } known[] = {CUL_BRANCHES};
    char text[80] = "", *rest;
    void *ask = cul_peek("nvmlSystemGetNVMLVersion");
    if (!ask || CUL_FUNCTION(ask, (char *, unsigned))(text, sizeof text) != NVML_SUCCESS) return 0;
    int release = (int)strtol(text, &rest, 10) * 1000;
    long branch = *rest ? strtol(rest + 1, NULL, 10) : 0;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].branch <= branch && known[i].release > release) release = known[i].release;
    return release;
}

/* It is kept, since each use of a field ID that has moved asks for it. */
int cuload_version(void) {
    static void *kept;
    if (!cul_load(&kept)) cul_store(&kept, (void *)(intptr_t)cul_ask_release());
    return (int)(intptr_t)cul_load(&kept);
}
