/* A library's companions are the libraries beside it that it will open by bare name. Where its
 * folder is off the system's path, that fails, or finds those of another release. But a bare name
 * first matches the sonames of what is loaded, so opening them beforehand settles it. */

#include <dirent.h>

enum { CUL_NAME_SIZE = 256 };

/* Of the files whose names begin with `stem`, the one that ends in `release`, or else the first by
 * name, which is the soname if there is such a link. `path` is the folder with a slash, and the
 * name is written at its end, `best`. Returns whether there is one. */
static int cul_pick_companion(const char *path, char *best, const char *stem, const char *release) {
    size_t length = strlen(stem);
    const struct dirent *file;
    *best = 0;
    DIR *folder = opendir(path);
    if (!folder) return 0;
    while ((file = readdir(folder)) != NULL) {
        if (strncmp(file->d_name, stem, length) != 0) continue;
        int same_release = strcmp(file->d_name + length, release) == 0;
        if (same_release || !*best || strcmp(file->d_name, best) < 0)
            snprintf(best, CUL_NAME_SIZE, "%.255s", file->d_name);
        if (same_release) break;
    }
    closedir(folder);
    return *best != 0;
}

/* One that does not load is no error: the program may never need it. Returns how many were there.
 */
static CUL_LARGE_FRAME int cul_open_beside(const char *file) {
    static const char stems[][32] = {CUL_COMPANIONS};
    char path[CUL_PATH_SIZE], reason[CUL_MESSAGE_SIZE];
    const char *slash = strrchr(file, '/');
    if (!slash || slash - file >= CUL_PATH_SIZE - CUL_NAME_SIZE) return 0;
    const char *suffix = strstr(slash, ".so.");
    const char *release = suffix ? suffix + strlen(".so.") : "";

    char *name = path + snprintf(path, sizeof path, "%.*s/", (int)(slash - file), file);
    int found = 0;
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++) {
        if (!cul_pick_companion(path, name, stems[i], release)) continue;
        found++;
        cul_debug(path, cul_open(path, CUL_FILE, reason) ? "opened" : reason);
    }
    return found;
}

/* Beside the file itself, whose name tells its release. Failing that, beside the link to it. */
static CUL_COLD void cul_open_companions(void *library, const char *place) {
    char *file = realpath(cul_path(library, NULL), NULL);
    if (!file || !cul_open_beside(file)) cul_open_beside(place);
    free(file);
}
