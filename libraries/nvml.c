/* What is particular to NVML. */

#include "lack.c"

#define CUL_PRIVATE_EXPORT "nvmlInternalGetExportTable"

/* NVML says "12.575.57.08": the major version, and the driver's own. */
static int cul_ask_release(void) {
    static const struct {
        int release, branch;
    } known[] = {CUL_BRANCHES};
    char text[80] = "", *rest;
    void *ask = cul_peek("nvmlSystemGetNVMLVersion");
    if (!ask || CUL_FUNCTION(ask, (char *, unsigned))(text, sizeof text) != NVML_SUCCESS) return 0;
    int release = CUL_RELEASE(strtol(text, &rest, 10), 0);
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

/* In drivers 535.43 to 535.86 alone, the _v3 lists of processes have entries of 32 bytes, which
 * would overrun the caller's array. Their _v2 is what _v3 is in every other driver. They are known
 * by a function that came with the larger entries, and one that came when those were withdrawn. */
static int cul_has_larger_entries(void *library) {
    return !cul_symbol(library, "nvmlDeviceGetRunningProcessDetailList") &&
           cul_symbol(library, "nvmlDeviceGetConfComputeMemSizeInfo");
}

#define CUL_FIND cul_find_as_declared
static CUL_COLD void *cul_find_as_declared(void *library, const char *symbol) {
    if (strstr(symbol, "RunningProcesses_v3") && cul_has_larger_entries(library)) {
        char v2[CUL_MESSAGE_SIZE];
        snprintf(v2, sizeof v2, "%.*s2", (int)strlen(symbol) - 1, symbol);
        void *address = cul_symbol(library, v2);
        if (address) return address;
    }
    return cul_symbol(library, symbol);
}
