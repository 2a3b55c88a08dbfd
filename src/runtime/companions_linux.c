/* A library's companions are the libraries beside it that it will open by bare name. Where its
 * folder is off the system's path, that fails, or finds those of another release. But a bare name
 * first matches the sonames of what is loaded, so opening them beforehand settles it. */

/* One that does not load is no error: the program may never need it. */
static CUL_COLD int cul_open_companion(const char *path, cul_kind kind, void *reason) {
    cul_debug(path, cul_open(path, kind, (char *)reason) ? "opened" : (char *)reason);
    return 1;
}

/* Opens each companion of the file's own release, or else the first by name, which is the soname if
 * there is such a link. Returns whether any was there. */
static CUL_NOT_INLINED int cul_open_beside(const char *file) {
    char pattern[CUL_MESSAGE_SIZE], reason[CUL_MESSAGE_SIZE];
    const char *slash = strrchr(file, '/');
    if (!slash) return 0;
    const char *suffix = strstr(slash, ".so.");
    const char *own_release = suffix ? suffix + strlen(".so.") : "";
    size_t folder = (size_t)(slash - file);
    int any = 0;
    CUL_EACH (stem, CUL_COMPANIONS) {
        int found = 0;
        for (int tries = 0; tries < 2 && !found; tries++) {
            snprintf(pattern, sizeof pattern, "/%s%.99s*", stem, tries == 0 ? own_release : "");
            found = cul_each_match(file, folder, pattern, cul_open_companion, reason);
        }
        any |= found;
    }
    return any;
}

/* Beside the file itself, whose name tells its release. Failing that, beside the link to it. */
static CUL_COLD void cul_open_companions(void *library, const char *place) {
    if (!*CUL_COMPANIONS) return;
    char *file = cul_resolve(cul_path(library, NULL));
    if (!file || !cul_open_beside(file)) cul_open_beside(place);
    free(file);
}
