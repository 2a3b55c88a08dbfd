/* A library's companions are the libraries beside it that it will open by bare name. Where its
 * folder is off the system's path, that fails, or finds those of another release. But a bare name
 * first matches the sonames of what is loaded, so opening them beforehand settles it. */

#include <dirent.h>

/* Of the files whose names begin with `stem`, the one whose release agrees with `release` as far as
 * both go, or else the first by name, which is the soname if there is such a link. */
static const char *cul_pick_companion(struct dirent *const *files, int count, const char *stem,
                                      const char *release) {
    size_t length = strlen(stem);
    const char *first = NULL;
    for (int i = 0; i < count; i++) {
        const char *name = files[i]->d_name;
        if (strncmp(name, stem, length) != 0) continue;
        size_t ours = strlen(release), theirs = strlen(name + length);
        if (ours && strncmp(name + length, release, ours < theirs ? ours : theirs) == 0)
            return name;
        if (!first || strcmp(name, first) < 0) first = name;
    }
    return first;
}

/* One that does not load is no error: the program may never need it. Returns whether any was there.
 */
static CUL_NOT_INLINED int cul_open_beside(const char *file) {
    char path[CUL_PATH_SIZE], reason[CUL_MESSAGE_SIZE];
    const char *slash = strrchr(file, '/');
    if (!slash) return 0;
    const char *suffix = strstr(slash, ".so.");
    const char *release = suffix ? suffix + strlen(".so.") : "";
    size_t folder = (size_t)(slash - file);

    struct dirent **files = NULL;
    int count = cul_join(path, file, folder, "") ? scandir(path, &files, NULL, NULL) : 0;
    int found = 0;
    CUL_EACH (stem, CUL_COMPANIONS) {
        const char *name = cul_pick_companion(files, count, stem, release);
        if (!name || !cul_join(path, file, folder, name)) continue;
        found = 1;
        cul_debug(path, cul_open(path, CUL_FILE, reason) ? "opened" : reason);
    }
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    return found;
}

/* Beside the file itself, whose name tells its release. Failing that, beside the link to it. */
static CUL_COLD void cul_open_companions(void *library, const char *place) {
    if (!*CUL_COMPANIONS) return;
    char *file = cul_resolve(cul_path(library, NULL));
    if (!file || !cul_open_beside(file)) cul_open_beside(place);
    free(file);
}
