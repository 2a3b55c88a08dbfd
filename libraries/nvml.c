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
 * overrun an array of any other release's 24. Nothing tells which size the caller has, so those
 * functions count as missing, as they are in 535.98. Such a driver is known by a function that came
 * with the larger entries, and one that came when they were withdrawn. */
static CUL_COLD int cul_has_larger_entries(void *library, const char *symbol) {
    return strstr(symbol, "RunningProcesses_v3") &&
           !cul_symbol(library, "nvmlDeviceGetRunningProcessDetailList") &&
           cul_symbol(library, "nvmlDeviceGetConfComputeMemSizeInfo");
}

#define CUL_FIND cul_find_as_declared
static CUL_COLD void *cul_find_as_declared(void *library, const char *symbol) {
    return cul_has_larger_entries(library, symbol) ? NULL : cul_symbol(library, symbol);
}

#define CUL_LACK cul_explain_lack
static cul_status cul_explain_lack(const cul_slot *slot) {
    if (!cul_file() || !cul_has_larger_entries(cul_load(&cul_library), cul_name(slot)))
        return cul_name_releases(slot);
    return cul_fail(CUL_NO_FUNCTION, "%s: this driver's entries have another size: call _v2",
                    cul_name(slot));
}
