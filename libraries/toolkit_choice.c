/* Of the releases of a toolkit's library that are installed, which to use. None is opened to look
 * at it: one that stayed mapped would answer to the soname when a framework asks for its own. */

#include <limits.h>

#ifdef _WIN32
#  define CUL_SLASH '\\'
#  define CUL_BUILTINS "\\nvrtc-builtins64_%d*.dll"
#else
#  define CUL_SLASH '/'
#  define CUL_BUILTINS "/libnvrtc-builtins.so.%d.*"
#endif

/* A library may know better than the builtins which release a file is of. */
#ifndef CUL_CORRECT_RELEASE
#  define CUL_CORRECT_RELEASE(file, folder, release) ((void)0)
#endif

/* It may also choose among the releases of another. */
#ifndef CUL_RANKED_FILES
#  define CUL_RANKED_FILES CUL_FILES
#endif

/* A visitor that reads the release in a file's name. Only a name with three parts has all of it. */
static CUL_COLD int cul_read_release(const char *file, cul_kind kind, void *release) {
    int major = 0, minor = 0, patch = 0;
    const char *slash = strrchr(file, CUL_SLASH), *name = slash ? slash : file;
    (void)kind;
    /* NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the widths bound them. */
#ifdef _WIN32
    int parts = sscanf(name, "%*[^_]_%2d%2d.%1d", &major, &minor, &patch);
#else
    int parts = sscanf(name, "%*[^.].so.%3d.%2d.%3d", &major, &minor, &patch);
#endif
    /* NOLINTEND(bugprone-unchecked-string-to-number-conversion) */
    *(int *)release = CUL_RELEASE(major, minor);
    return parts == 3;
}

/* 0 for no file. In a wheel or on Windows its name has only the major version, and NVRTC's builtins
 * beside it have the rest. */
static CUL_COLD int cul_release_of(const char *place) {
    char pattern[64], *file = cul_resolve(place);
    int release = 0;
    if (file && !cul_read_release(file, CUL_FILE, &release)) {
        size_t folder = (size_t)(strrchr(file, CUL_SLASH) - file);
        snprintf(pattern, sizeof pattern, CUL_BUILTINS, CUL_MAJOR(release));
        cul_each_match(file, folder, pattern, cul_read_release, &release);
        CUL_CORRECT_RELEASE(file, folder, &release);
    }
    free(file);
    return release;
}

/* A visitor that asks a driver for its CUDA version. A stub gives none. */
static CUL_COLD int cul_ask_driver(const char *place, cul_kind kind, void *version) {
    char reason[CUL_MESSAGE_SIZE];
    void *driver = cul_open(place, kind, reason);
    if (!driver) return 0;
    void *ask = cul_symbol(driver, "cuDriverGetVersion");
    int answered = ask && CUL_FUNCTION(ask, (int *))((int *)version) == CUL_SUCCESS;
    cul_close(driver);
    return answered;
}

typedef struct {
    int major;   /* the one that is wanted above all, or 0 */
    int driver;  /* its version: 0 until it has been asked, and huge if there is none */
    int release; /* the best so far, or 0 */
    int failed;  /* no file of this release or a better one would load; or 0 */
    cul_visitor *visit;
    void *context;
} cul_choice;

static cul_choice cul_new_choice(cul_visitor *visit, void *context) {
    cul_choice choice;
    memset(&choice, 0, sizeof choice);
    choice.visit = visit;
    choice.context = context;
    return choice;
}

static int cul_is_of_release(const char *place, cul_kind kind, void *release) {
    return kind == CUL_FILE && cul_release_of(place) == *(int *)release && !cul_is_stub(place);
}

/* Some places count for more than others.
 *
 * A host that installs the library itself, as Python does with wheels, defines CUL_FIRST_FOLDERS as
 * a list of those folders. A release there beats all others, unless it is too new for the driver.
 *
 * Any other program may have been built for a release, and point at it by a run path or
 * LD_LIBRARY_PATH. It then gets that one, as it would by linking. */
#ifdef CUL_FIRST_FOLDERS
static int cul_each_of_host(const char *files, cul_visitor *visit, void *context) {
    char rest[64];
    CUL_EACH (folder, CUL_FIRST_FOLDERS) {
        CUL_EACH (name, files) {
            snprintf(rest, sizeof rest, "%c%s", CUL_SLASH, name);
            if (cul_each_match(folder, strlen(folder), rest, visit, context)) return 1;
        }
    }
    return 0;
}
#  define cul_each_pointed_at(files, visit, context) 0
#else
#  define cul_each_of_host(files, visit, context) 0
#  define cul_each_pointed_at(files, visit, context) cul_each_installed(files, NULL, visit, context)
#endif

#define CUL_EACH_CANDIDATE(files, folders, visit, context)                                         \
    (cul_each_of_host(files, visit, context) || cul_each_installed(files, folders, visit, context))

/* The driver's CUDA version. Without a driver, no release is too new. */
static int cul_driver_release(cul_choice *choice) {
    char buffer[CUL_TEXT_SIZE];
    if (choice->driver) return choice->driver;
    const char *named = cul_setting(CUL_OF_CUDA_SETTING, buffer);
    int answered = named && *named ? cul_ask_driver(named, CUL_FILE, &choice->driver)
                                   : cul_each_installed(CUL_OF_CUDA_FILES, CUL_OF_CUDA_FOLDERS,
                                                        cul_ask_driver, &choice->driver);
    if (!answered) choice->driver = INT_MAX;
    return choice->driver;
}

/* What a release gains for each reason to prefer it. Each outweighs the rest together. */
enum { CUL_POINTED_AT = 1 << 26, CUL_WANTED_MAJOR = 1 << 24, CUL_OF_HOST = 1 << 22 };

/* Higher is better: the newest whose PTX the driver takes, and then the oldest of the others. */
static CUL_COLD int cul_rank(cul_choice *choice, int release) {
    int rank = 0;
    if (cul_each_pointed_at(CUL_RANKED_FILES, cul_is_of_release, &release)) rank += CUL_POINTED_AT;
    if (CUL_MAJOR(release) == choice->major)
        rank += CUL_WANTED_MAJOR;
    else if (release > cul_driver_release(choice))
        return rank - release;
    if (cul_each_of_host(CUL_RANKED_FILES, cul_is_of_release, &release)) rank += CUL_OF_HOST;
    return rank + release;
}

/* A visitor that keeps the best release. The driver is asked only if two differ. */
static CUL_COLD int cul_consider(const char *place, cul_kind kind, void *context) {
    cul_choice *choice = (cul_choice *)context;
    int release = kind == CUL_FILE ? cul_release_of(place) : 0;
    if (!release || release == choice->release || cul_is_stub(place)) return 0;
    if (choice->failed && cul_rank(choice, release) >= cul_rank(choice, choice->failed)) return 0;
    if (!choice->release || cul_rank(choice, release) > cul_rank(choice, choice->release))
        choice->release = release;
    return 0;
}

static CUL_COLD int cul_visit_if_chosen(const char *place, cul_kind kind, void *context) {
    cul_choice *choice = (cul_choice *)context;
    return cul_is_of_release(place, kind, &choice->release) &&
           choice->visit(place, kind, choice->context);
}

/* The installed releases, from best to worst. */
static CUL_COLD int cul_visit_best(cul_choice *choice) {
    for (;; choice->failed = choice->release) {
        choice->release = 0;
        (void)CUL_EACH_CANDIDATE(CUL_FILES, CUL_FOLDERS, cul_consider, choice);
        if (!choice->release) return 0;
        if (CUL_EACH_CANDIDATE(CUL_FILES, CUL_FOLDERS, cul_visit_if_chosen, choice)) return 1;
    }
}
