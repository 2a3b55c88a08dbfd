/* What is particular to NVRTC. */

#include "lack.c"
#include "toolkit_choice.c"

int cuload_version(void) {
    int major = 0, minor = 0;
    void *ask = cul_peek(CUL_WITNESS);
    if (ask) CUL_FUNCTION(ask, (int *, int *))(&major, &minor);
    return major * 1000 + minor * 10;
}

#define CUL_BEFORE_SEARCH cul_before_search
static void cul_before_search(void) {
    /* Some releases have no run path, so their builtins are opened wherever the library was. */
    cul_store(&cul_tried_a_path, &cul_tried_a_path);
#ifdef __GLIBC__
    /* Others have the working directory on theirs, and would take these from there. */
    char reason[CUL_MESSAGE_SIZE];
    CUL_EACH (name, "libpthread.so.0\0librt.so.1\0libdl.so.2\0libm.so.6\0")
        cul_open(name, CUL_NAME_ONLY, reason);
#endif
}

#define CUL_VISIT_FIRST cul_visit_newest_usable
static int cul_visit_newest_usable(cul_visitor *visit, void *context) {
    cul_choice choice = {0, 0, 0, 0, visit, context};
    return cul_visit_best(&choice);
}
