/* What is particular to NVIDIA's driver. */

#ifdef __linux__
#  include "mapped_linux.c"
#endif

/* Calls a cuDriverGetVersion. Should that lead back into this loader, cul_acquire notes it. */
static CUL_COLD cul_outcome cul_probe(void *address, int *version) {
    cul_thread.probing = CUL_PROBING;
    CUresult status = CUL_FUNCTION(address, (int *))(version);
    int reentered = cul_thread.probing == CUL_REENTERED;
    cul_thread.probing = CUL_NOT_PROBING;
    if (reentered) return CUL_ITSELF;
    return status == CUDA_ERROR_STUB_LIBRARY ? CUL_STUB : CUL_ACCEPTED;
}

#define CUL_PRIVATE_EXPORT "cudbgGetAPI"

#define CUL_JUDGE cul_judge_driver
static cul_outcome cul_judge_driver(void *library) {
    int version = 0;
    void *get_version = cul_symbol(library, CUL_WITNESS);
    if (!get_version) return CUL_UNUSABLE;
    if (!cul_has_private_export(library) && cul_symbol(library, "cuload_load")) return CUL_ITSELF;
    return cul_probe(get_version, &version);
}

#define CUL_LEADS_BACK(lookup, user) cul_is_own_function((lookup)(CUL_WITNESS, user))
static int cul_is_own_function(void *get_version) {
    int version = 0;
    return get_version && cul_probe(get_version, &version) == CUL_ITSELF;
}

int cuload_driver_version(void) {
    int version = 0;
    void *get_version = cul_peek(CUL_WITNESS);
    if (get_version) cul_probe(get_version, &version);
    return version;
}

/* A pair that is cut down to other functions does without this. */
#if defined(CULOAD_WRAPPER_cuGetProcAddress_ptsz) ||                                               \
    defined(CULOAD_WRAPPER_cuGetProcAddress_v2_ptsz)
uint64_t cuload_per_thread_flags(uint64_t flags) {
    return CULOAD_PER_THREAD_BY_DEFAULT(flags);
}
#endif

#define CUL_MAY_HAVE cul_is_entry_point_name
static int cul_is_entry_point_name(const char *symbol) {
    if (strncmp(symbol, "cu", 2) != 0) return 0;
    return (symbol[2] >= 'A' && symbol[2] <= 'Z') || strncmp(symbol, "cudbg", 5) == 0;
}

#define CUL_LACK cul_ask_for_newer_driver
static CUL_COLD CUresult cul_ask_for_newer_driver(const cul_slot *slot) {
    int found = cuload_driver_version();
    return cul_fail(CUL_NO_FUNCTION,
                    "%s: not in this driver: it needs CUDA %d.%d, and the driver reports %d.%d",
                    cul_name(slot), CUL_PARTS(slot->assured), CUL_PARTS(found));
}

/* What an older driver makes of a NULL has not been recorded. */
enum { CUL_OLDEST_SWEPT = CUL_RELEASE(13, 0) };

/* A NULL goes on to a driver that is known to survive it, so that NVIDIA's tools see the very
 * mistake. Otherwise they are shown a harmless failure in its place. */
#define CUL_PASSES_ON cul_show_to_tools
static int cul_show_to_tools(const cul_check *failed) {
    /* A mock lacks the debugger's functions, or has one stub for every name that it does not know.
     */
    if (cul_address("cudbgGetAPI") == cul_address("cudbgGetAPIVersion")) return 0;
    if (!failed->fatal && cuload_driver_version() >= CUL_OLDEST_SWEPT) return 1;
    /* The first is logged even before cuInit, as a crash would be noticed; the second, like most
     * failures, only afterwards. */
    void *harmless = cul_address(failed->fatal ? CUL_WITNESS : "cuDeviceGetCount");
    if (harmless) CUL_FUNCTION(harmless, (int *))(NULL);
    return 0;
}

/* Drivers differ in which of two codes they give a NULL. Any other code is for a second fault,
 * which the message does not describe. */
#define CUL_CONCLUDE(mistake, answer)                                                              \
    cul_refuse(mistake, cul_code_for_null((mistake).check, answer))
static CUresult cul_code_for_null(const cul_check *failed, CUresult answer) {
    int for_the_null = answer == CUDA_ERROR_INVALID_VALUE || answer == CUDA_ERROR_INVALID_HANDLE;
    return for_the_null ? answer : (CUresult)failed->code;
}

/* As CUL_FORWARD, for an entry point that is asked for the functions of a `version` of CUDA. */
#define CUL_FORWARD_ASKING(version, count, types, arguments)                                       \
    CUL_DISPATCH(count, arguments,                                                                 \
                 cul_explain_version(cul_self, version, CUL_CALL_TARGET(types, arguments)))
static CUL_NOINLINE CUresult cul_explain_version(cul_slot *slot, int wanted, CUresult answer) {
    if (answer != CUDA_ERROR_INVALID_VALUE) return answer;
    int found = cuload_driver_version();
    if (wanted <= found) return answer;
    return cul_fail(answer,
                    "%s: asked for CUDA %d.%d (%d), and the driver reports %d.%d (%d): "
                    "ask for no newer version than the driver's",
                    cul_name(slot), CUL_PARTS(wanted), wanted, CUL_PARTS(found), found);
}
