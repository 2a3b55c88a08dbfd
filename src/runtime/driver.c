/* The one driver of this process.
 *
 * No lock is held while a driver is opened or called: the system's loader has a lock of its own,
 * under which a plugin's constructor may call us. Threads race instead, and the first to publish
 * wins. */

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sync.h"
#include "platform.h"
#ifdef _WIN32
#  include "platform_windows.c"
#else
#  include "platform_posix.c"
#endif

/* NULL, then for ever a library's handle or &cul_custom. */
static void *cul_driver;

#include "failure.c"
#include "search.c"

typedef void *cul_lookup(const char *symbol, void *user);

/* The arguments of cuload_load_with, each set once. `user` is unset while it points here. */
static struct {
    void *lookup;
    void *user;
} cul_custom = {NULL, &cul_custom};

/* NULL unless a library is in use. It starts no search, which could overtake a mock that another
 * thread is installing. */
static CUL_COLD const char *cul_driver_file(void) {
    void *driver = cul_load(&cul_driver);
    if (!driver || driver == &cul_custom) return NULL;
    int saved = errno;
    const char *path = cul_path(driver, NULL);
    errno = saved;
    return path;
}

static CUL_COLD CUresult cul_refuse_second(const char *wanted) {
    const char *current = cul_driver_file();
    return cul_fail(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
                    "cannot use %s: a driver is already loaded, from %s", cul_tail(wanted),
                    current ? cul_tail(current) : "cuload_load_with");
}

static CUL_COLD CUresult cul_acquire(const char *path, int retry) {
    cul_search search;
    if (cul_thread.probing != CUL_NOT_PROBING) {
        cul_thread.probing = CUL_REENTERED;
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    int saved = errno;
    CUresult status = cul_run_search(&search, path);
    if (status != CUDA_SUCCESS) {
        cul_remember(status, search.message, retry);
        cul_fail(status, "%s", search.message);
    } else if (cul_publish(&cul_driver, NULL, search.library) != search.library) {
        cul_close(search.library);
    }
    errno = saved;
    return status;
}

/* Loads the driver on first use. Without one, the reason becomes this thread's last error. */
static CUresult cul_ensure(void) {
    if (cul_load(&cul_driver)) return CUDA_SUCCESS;
    CUresult status = cul_remembered_status();
    if (status == CUDA_SUCCESS || cul_thread.probing != CUL_NOT_PROBING)
        return cul_acquire(NULL, 0);
    return cul_fail_again(status);
}

static CUL_COLD void *cul_address(const char *symbol) {
    void *driver = cul_load(&cul_driver), *address;
    int saved = errno;
    if (driver == &cul_custom) {
        cul_lookup *lookup;
        address = cul_load(&cul_custom.lookup);
        memcpy(&lookup, &address, sizeof address);
        address = lookup(symbol, cul_load(&cul_custom.user));
    } else {
        address = cul_symbol(driver, symbol);
    }
    errno = saved;
    return address;
}

/* NULL for no driver, or for a symbol that it lacks, which is not a failure. */
static CUL_COLD void *cul_peek(const char *symbol) {
    return cul_ensure() == CUDA_SUCCESS ? cul_address(symbol) : NULL;
}

/* Compares by handle, so any name of the file will do, and another file is never even loaded. */
static int cul_is_driver(const char *path) {
    char reason[CUL_MESSAGE_SIZE];
    int saved = errno;
    void *library = cul_open(path, CUL_MAPPED, reason);
    if (library) cul_close(library);
    errno = saved;
    return library == cul_load(&cul_driver);
}

CUresult cuload_load(const char *path) {
    if (path && !*path) path = "<empty path>"; /* dlopen would take "" for the program itself */
    CUresult status = cul_load(&cul_driver) ? CUDA_SUCCESS : cul_acquire(path, 1);
    if (status != CUDA_SUCCESS || !path || cul_is_driver(path)) return status;
    return cul_refuse_second(path);
}

CUresult cuload_load_with(void *(*lookup)(const char *symbol, void *user), void *user) {
    void *address;
    int version = 0;
    if (!lookup) return cul_fail(CUDA_ERROR_INVALID_VALUE, "cuload_load_with: lookup is NULL");
    address = cul_load(&cul_driver) ? NULL : lookup("cuDriverGetVersion", user);
    if (address && cul_probe(address, &version) == CUL_ITSELF)
        return cul_fail(CUDA_ERROR_INVALID_VALUE,
                        "cuload_load_with: lookup returns cuload's own functions");
    memcpy(&address, &lookup, sizeof address);
    if (cul_publish(&cul_custom.lookup, NULL, address) == address &&
        cul_publish(&cul_custom.user, &cul_custom, user) == user &&
        cul_publish(&cul_driver, NULL, &cul_custom) == &cul_custom)
        return CUDA_SUCCESS;
    return cul_refuse_second("this lookup function");
}

int cuload_driver_version(void) {
    int version = 0;
    void *get_version = cul_peek("cuDriverGetVersion");
    if (get_version) cul_probe(get_version, &version);
    return version;
}

const char *cuload_driver_path(void) {
    return cul_ensure() == CUDA_SUCCESS ? cul_driver_file() : NULL;
}
