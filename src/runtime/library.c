/* The one library of this process.
 *
 * No lock is held while a library is opened or called: the system's loader has a lock of its own,
 * under which a plugin's constructor may call us. Threads race instead, and the first to publish
 * wins. */

typedef void *cul_lookup(const char *symbol, void *user);

/* The arguments of cuload_load_with, each set once. `user` is unset while it points here. */
static struct {
    void *lookup;
    void *user;
} cul_custom = {NULL, &cul_custom};

/* NULL unless a library is in use. It starts no search, which could overtake a mock that another
 * thread is installing. */
static CUL_COLD const char *cul_file(void) {
    void *library = cul_load(&cul_library);
    if (!library || library == &cul_custom) return NULL;
    int saved = errno;
    const char *path = cul_path(library, NULL);
    errno = saved;
    return path;
}

/* Where the functions come from, short enough for a message. */
static CUL_COLD const char *cul_origin(void) {
    const char *file = cul_file();
    return file ? cul_tail(file) : "cuload_load_with";
}

static CUL_COLD cul_status cul_refuse_second(const char *wanted) {
    return cul_fail(CUL_UNUSABLE_FILE, "cannot use %s: a " CUL_NOUN " is already loaded, from %s",
                    cul_tail(wanted), cul_origin());
}

static CUL_COLD cul_status cul_acquire(const char *path, cul_occasion occasion) {
    cul_search search;
    if (cul_thread.probing != CUL_NOT_PROBING) {
        cul_thread.probing = CUL_REENTERED;
        return CUL_NO_LIBRARY;
    }
    int saved = errno;
    cul_status status = cul_run_search(&search, path);
    if (status != CUL_SUCCESS) {
        cul_remember(status, search.message, occasion);
        status = cul_fail(status, "%s", search.message);
    } else if (cul_publish(&cul_library, NULL, search.library) != search.library) {
        cul_close(search.library);
    }
    errno = saved;
    return status;
}

/* Loads the library on first use. Without one, the reason becomes this thread's last error. */
static cul_status cul_ensure(void) {
    if (cul_load(&cul_library)) return CUL_SUCCESS;
    cul_status status = cul_remembered_status();
    if (status == CUL_SUCCESS || cul_thread.probing != CUL_NOT_PROBING)
        return cul_acquire(NULL, CUL_ON_FIRST_USE);
    return cul_fail_again(status);
}

static CUL_COLD void *cul_address(const char *symbol) {
    void *library = cul_load(&cul_library), *address;
    int saved = errno;
    if (library == &cul_custom) {
        cul_lookup *lookup;
        address = cul_load(&cul_custom.lookup);
        memcpy(&lookup, &address, sizeof address);
        address = lookup(symbol, cul_load(&cul_custom.user));
    } else {
        address = CUL_FIND(library, symbol);
    }
    errno = saved;
    return address;
}

/* NULL for no library, or for a symbol that it lacks, which is not a failure. */
static CUL_COLD void *cul_peek(const char *symbol) {
    return cul_ensure() == CUL_SUCCESS ? cul_address(symbol) : NULL;
}

/* Compares by handle, so any name of the file will do, and another file is never even loaded. */
static int cul_is_in_use(const char *path) {
    char reason[CUL_MESSAGE_SIZE];
    int saved = errno;
    void *library = cul_open(path, CUL_MAPPED, reason);
    if (library) cul_close(library);
    errno = saved;
    return library == cul_load(&cul_library);
}

cul_status cuload_load(const char *path) {
    if (path && !*path) path = "<empty path>"; /* dlopen would take "" for the program itself */
    cul_status status = cul_load(&cul_library) ? CUL_SUCCESS : cul_acquire(path, CUL_ON_REQUEST);
    if (status != CUL_SUCCESS || !path || cul_is_in_use(path)) return status;
    return cul_refuse_second(path);
}

cul_status cuload_load_with(void *(*lookup)(const char *symbol, void *user), void *user) {
    void *address;
    if (!lookup) return cul_fail(CUL_BAD_ARGUMENT, "cuload_load_with: lookup is NULL");
#ifdef CUL_LEADS_BACK
    if (!cul_load(&cul_library) && CUL_LEADS_BACK(lookup, user))
        return cul_fail(CUL_BAD_ARGUMENT,
                        "cuload_load_with: lookup returns cuload's own functions");
#endif
    memcpy(&address, &lookup, sizeof address);
    if (cul_publish(&cul_custom.lookup, NULL, address) == address &&
        cul_publish(&cul_custom.user, &cul_custom, user) == user &&
        cul_publish(&cul_library, NULL, &cul_custom) == &cul_custom)
        return CUL_SUCCESS;
    return cul_refuse_second("this lookup function");
}

const char *cuload_path(void) {
    return cul_ensure() == CUL_SUCCESS ? cul_file() : NULL;
}
