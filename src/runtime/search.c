/* Finds a library that is a driver. */

/* In order of weight: a failed search reports the first of its heaviest outcomes. */
typedef enum { CUL_ABSENT, CUL_ITSELF, CUL_STUB, CUL_UNUSABLE, CUL_ACCEPTED } cul_outcome;

/* cuload-info defines this to follow the search. */
#ifndef CUL_OBSERVE
#  define CUL_OBSERVE(place, kind, outcome, detail) ((void)0)
#endif

typedef struct {
    int named; /* the user chose the place, so anything but a driver there is an error */
    void *library;
    cul_outcome outcome;
    char message[CUL_MESSAGE_SIZE];
} cul_search;

/* The values of cul_thread.probing. */
enum { CUL_NOT_PROBING, CUL_PROBING, CUL_REENTERED };

/* Set once any thread has tried a file by its path. Until then the driver can only be one that the
 * system found, and the system will find its companions too. It is shared because one thread may
 * meet, as already loaded, the driver that another has only just opened. */
static void *cul_tried_a_path;

/* Calls a cuDriverGetVersion. Should that lead back into this loader, cul_acquire notes it in
 * cul_thread.probing and fails, where searching again would never end. */
static CUL_COLD cul_outcome cul_probe(void *address, int *version) {
    CUresult(CUDAAPI * get_version)(int *);
    memcpy(&get_version, &address, sizeof address);
    cul_thread.probing = CUL_PROBING;
    CUresult status = get_version(version);
    int reentered = cul_thread.probing == CUL_REENTERED;
    cul_thread.probing = CUL_NOT_PROBING;
    if (reentered) return CUL_ITSELF;
    return status == CUDA_ERROR_STUB_LIBRARY ? CUL_STUB : CUL_ACCEPTED;
}

static cul_outcome cul_judge(void *library) {
    int version = 0;
    void *get_version = cul_symbol(library, "cuDriverGetVersion");
    if (!get_version) return CUL_UNUSABLE;
    /* A failing look-up is slow, so NVIDIA's driver is spared it by an export that cuload lacks. */
    if (!cul_symbol(library, "cudbgGetAPI") && cul_symbol(library, "cuload_load"))
        return CUL_ITSELF;
    return cul_probe(get_version, &version);
}

static const char *cul_verdict(cul_outcome outcome) {
    if (outcome == CUL_ACCEPTED) return "accepted";
    if (outcome == CUL_STUB) return "it is the toolkit's link-time stub";
    if (outcome == CUL_ITSELF) return "it is cuload itself";
    return "it is not a CUDA driver";
}

static CUL_COLD int cul_try(const char *place, cul_kind kind, void *context) {
    cul_search *search = (cul_search *)context;
    char reason[CUL_MESSAGE_SIZE], buffer[CUL_TEXT_SIZE];
    const char *detail = reason, *file = place;
    cul_outcome outcome = CUL_UNUSABLE;
    if (kind == CUL_FILE && !cul_is_bare(place)) cul_store(&cul_tried_a_path, &cul_tried_a_path);
    void *library = cul_open(place, kind, reason);
    if (library) {
        outcome = cul_judge(library);
        detail = cul_verdict(outcome);
        if (outcome == CUL_STUB || outcome == CUL_ITSELF) file = cul_path(library, buffer);
        if (outcome == CUL_ITSELF && search->named) outcome = CUL_UNUSABLE;
    } else if (!search->named && !(kind == CUL_FILE && cul_exists(place))) {
        outcome = CUL_ABSENT;
        if (kind != CUL_NAME_ONLY) detail = "not found";
    }

    CUL_OBSERVE(file, kind, outcome, detail);
    cul_debug(file, detail);
    if (outcome == CUL_ACCEPTED) {
        if (cul_load(&cul_tried_a_path)) cul_open_companions(library, place);
        search->library = library;
        return 1;
    }
    /* A broken file behind a bare name is reported when the walk reaches it by its path. */
    int worth_reporting = outcome == CUL_STUB || (outcome == CUL_UNUSABLE && kind != CUL_NAME_ONLY);
    if (worth_reporting && outcome > search->outcome) {
        const char *shown = cul_tail(file);
        search->outcome = outcome;
        snprintf(search->message, CUL_MESSAGE_SIZE, "cannot use %s%.170s: %.190s",
                 shown == file ? "" : "...", shown, detail);
    }
    if (library) cul_close(library); /* an open stub would answer to the driver's name */
    return 0;
}

/* Tries `path`, else CULOAD_DRIVER, else the platform's places. Fills search->library on success,
 * and search->message otherwise. */
static CUresult cul_run_search(cul_search *search, const char *path) {
    char buffer[CUL_TEXT_SIZE];
    memset(search, 0, sizeof *search);
    if (!path) path = cul_setting("CULOAD_DRIVER", buffer);
    search->named = path && *path;
    if (search->named)
        cul_try(path, CUL_FILE, search);
    else
        cul_each_place(cul_try, search);

    if (search->library) return CUDA_SUCCESS;
    if (search->outcome == CUL_STUB) return CUDA_ERROR_STUB_LIBRARY;
    if (search->outcome == CUL_UNUSABLE) return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
    snprintf(search->message, CUL_MESSAGE_SIZE, "no CUDA driver found: tried " CUL_PLACES "%s",
             CUL_FOLDERS);
    return CUDA_ERROR_NO_DEVICE;
}
