/* What is particular to NVRTC. */

#include "lack.c"
#include "toolkit_choice.c"

#define CUL_LACK cul_name_releases
#define CUL_PRIVATE_EXPORT "__nvrtcCPEx"

int cuload_version(void) {
    int major = 0, minor = 0;
    void *ask = cul_peek(CUL_WITNESS);
    if (ask) CUL_FUNCTION(ask, (int *, int *))(&major, &minor);
    return CUL_RELEASE(major, minor);
}

/* Some releases have no run path, so even a copy that others have loaded may need its builtins
 * opened. That takes a millisecond, and can wait until there is something to compile. */
#define CUL_FIND cul_find_with_builtins
static CUL_COLD void *cul_find_with_builtins(void *library, const char *symbol) {
    if (strcmp(symbol, "nvrtcCompileProgram") == 0) cul_open_companions(library, "");
    return cul_symbol(library, symbol);
}

/* Others have the working directory on theirs, and would take these from there. */
#ifdef __GLIBC__
#  define CUL_BEFORE_LOADING cul_open_system_libraries
static void cul_open_system_libraries(void) {
    char reason[CUL_MESSAGE_SIZE];
    CUL_EACH (name, "libpthread.so.0\0librt.so.1\0libdl.so.2\0libm.so.6\0")
        cul_open(name, CUL_NAME_ONLY, reason);
}
#endif

#define CUL_VISIT_FIRST cul_visit_newest_usable
static int cul_visit_newest_usable(cul_visitor *visit, void *context) {
    cul_choice choice = cul_new_choice(visit, context);
    return cul_each_mapped(CUL_FILES, visit, context) || cul_visit_best(&choice);
}
