/* A system with dlopen that is not Linux. Only its own search is used. */

static const char *cul_path(void *library, char *buffer) {
    Dl_info info;
    (void)buffer;
    return dladdr(cul_symbol(library, CUL_ANY_FUNCTION), &info) ? info.dli_fname : "";
}

static CUL_UNUSED int cul_may_be_stub(void *library) {
    (void)library;
    return 1;
}

static CUL_UNUSED int cul_goes_by(void *library, const char *name) {
    const char *file = cul_path(library, NULL), *slash = strrchr(file, '/');
    return strcmp(slash ? slash + 1 : file, name) == 0;
}

static int cul_each_installed(const char *files, const char *folders, cul_visitor *visit,
                              void *context) {
    (void)folders;
    CUL_EACH (name, files)
        if (visit(name, CUL_NAME_ONLY, context)) return 1;
    return 0;
}

static CUL_UNUSED int cul_each_match(const char *text, size_t length, const char *pattern,
                                     cul_visitor *visit, void *context) {
    (void)text, (void)length, (void)pattern, (void)visit, (void)context;
    return 0;
}

static void cul_open_companions(void *library, const char *place) {
    (void)library;
    (void)place;
}
