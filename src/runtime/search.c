/* Finds the library among the files that may be it. */

/* cuload-info defines this to follow the search. */
#ifndef CUL_OBSERVE
#  define CUL_OBSERVE(place, kind, outcome, detail) ((void)0)
#endif

typedef struct {
    int named; /* the user chose the place, so anything but the library there is an error */
    void *library;
    cul_outcome outcome;
    char message[CUL_MESSAGE_SIZE];
} cul_search;

#ifndef CUL_FIND
#  define CUL_FIND cul_symbol
#endif

#ifndef CUL_PRIVATE_EXPORT
#  define CUL_PRIVATE_EXPORT ""
#endif

/* A look-up that fails is slow. A library with this export is the vendor's, and so is spared the
 * look-up that would show it not to be cuload under the vendor's name. */
static int cul_has_private_export(void *library) {
    return *CUL_PRIVATE_EXPORT && cul_symbol(library, CUL_PRIVATE_EXPORT);
}

#ifndef CUL_RESEMBLES
#  define CUL_RESEMBLES(library) 1
#endif

#ifndef CUL_JUDGE
/* Whether the file is one of those that the descriptor names, whatever it is called on disk. */
static CUL_COLD int cul_answers_to_its_name(void *library) {
    CUL_EACH (name, CUL_FILES)
        if (cul_goes_by(library, name)) return 1;
    return 0;
}

/* Nothing is called: a stub would print. */
static CUL_COLD cul_outcome cul_judge(void *library) {
    char buffer[CUL_TEXT_SIZE];
    if (!cul_has_private_export(library)) {
        if (cul_symbol(library, "cuload_load")) return CUL_ITSELF;
        if (*CUL_WITNESS && !CUL_FIND(library, CUL_WITNESS)) return CUL_UNUSABLE;
        if (!*CUL_WITNESS && !CUL_RESEMBLES(library)) return CUL_UNUSABLE;
    }
    if (cul_may_be_stub(library) && cul_is_stub(cul_path(library, buffer))) return CUL_STUB;
    return CUL_EXACT && !cul_answers_to_its_name(library) ? CUL_OTHER_ABI : CUL_ACCEPTED;
}
#  define CUL_JUDGE cul_judge
#endif

static const char *cul_verdict(cul_outcome outcome) {
    if (outcome == CUL_ACCEPTED) return "accepted";
    if (outcome == CUL_STUB) return "it is the toolkit's link-time stub";
    if (outcome == CUL_ITSELF) return "it is cuload itself";
    if (CUL_EXACT && outcome == CUL_OTHER_ABI) return "the headers are for " CUL_FILES_IN_WORDS;
    return "it is not " CUL_A_TITLE;
}

#ifndef CUL_BEFORE_LOADING
#  define CUL_BEFORE_LOADING() ((void)0)
#endif

static CUL_COLD int cul_try(const char *place, cul_kind kind, void *context) {
    cul_search *search = (cul_search *)context;
    char reason[CUL_MESSAGE_SIZE], buffer[CUL_TEXT_SIZE];
    const char *detail = reason, *file = place;
    cul_outcome outcome = CUL_UNUSABLE;
    if (kind == CUL_FILE && !cul_is_bare(place)) cul_store(&cul_tried_a_path, &cul_tried_a_path);
    if (kind != CUL_MAPPED) CUL_BEFORE_LOADING();
    void *library = cul_open(place, kind, reason);
    if (library) {
        outcome = CUL_JUDGE(library);
        detail = cul_verdict(outcome);
        if (outcome != CUL_ACCEPTED && outcome != CUL_UNUSABLE) file = cul_path(library, buffer);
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
    int worth_reporting = outcome == CUL_UNUSABLE ? kind != CUL_NAME_ONLY : outcome >= CUL_STUB;
    if (worth_reporting && outcome > search->outcome) {
        const char *shown = cul_tail(file);
        search->outcome = outcome;
        snprintf(search->message, CUL_MESSAGE_SIZE, "cannot use %s%.170s: %.190s",
                 shown == file ? "" : "...", shown, detail);
    }
    if (library) cul_close(library); /* an open stub would answer to the library's name */
    return 0;
}

#ifndef CUL_VISIT_FIRST
#  define CUL_VISIT_FIRST(visit, context) cul_each_mapped(CUL_FILES, visit, context)
#endif

/* A process has room for only one of some libraries, whatever their major versions. Returns whether
 * it has one: the search is then over, for better or worse. */
static int cul_try_rivals(cul_search *search) {
    CUL_EACH (name, CUL_RIVALS)
        if (cul_try(name, CUL_MAPPED, search)) return 1;
    return *CUL_RIVALS && search->outcome == CUL_OTHER_ABI;
}

/* Whether the process has one of those that is not `path`, which must then not even be opened. */
static int cul_has_other_rival(cul_search *search, const char *path) {
    char reason[CUL_MESSAGE_SIZE];
    CUL_EACH (name, CUL_RIVALS) {
        void *rival = cul_open(name, CUL_MAPPED, reason);
        if (!rival) continue;
        void *named = cul_open(path, CUL_MAPPED, reason);
        cul_close(rival);
        if (named) cul_close(named);
        if (named == rival) return 0;
        search->outcome = CUL_UNUSABLE;
        snprintf(search->message, CUL_MESSAGE_SIZE,
                 "cannot use %.170s: the process has another %.100s, and no room for two",
                 cul_tail(path), name);
        return 1;
    }
    return 0;
}

/* Tries `path`, else the library's variable, else the platform's places. Fills search->library on
 * success, and search->message otherwise. */
static cul_status cul_run_search(cul_search *search, const char *path) {
    char buffer[CUL_TEXT_SIZE];
    memset(search, 0, sizeof *search);
    if (!path) path = cul_setting(CUL_SETTING, buffer);
    search->named = path && *path;
    if (search->named) {
        if (!cul_has_other_rival(search, path)) cul_try(path, CUL_FILE, search);
    } else if (!cul_try_rivals(search) && !CUL_VISIT_FIRST(cul_try, search)) {
        cul_each_installed(CUL_FILES, CUL_FOLDERS, cul_try, search);
    }

    if (search->library) return CUL_SUCCESS;
    if (search->outcome == CUL_STUB) return CUL_ONLY_A_STUB;
    if (search->outcome >= CUL_UNUSABLE) return CUL_UNUSABLE_FILE;
    snprintf(search->message, CUL_MESSAGE_SIZE, "no " CUL_TITLE " found: tried " CUL_TRIED "%s",
             CUL_TRIED_FOLDERS);
    return CUL_NO_LIBRARY;
}
