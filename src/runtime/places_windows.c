/* Where Windows keeps libraries. The working directory is never searched, and PATH only if the
 * descriptor says so: anyone can plant a file there. */

static CUL_COLD int cul_each_match(const char *text, size_t length, const char *pattern,
                                   cul_visitor *visit, void *context) {
    char path[CUL_PATH_SIZE];
    WCHAR wide[CUL_PATH_SIZE];
    WIN32_FIND_DATAW found;
    if (snprintf(path, sizeof path, "%.*s%s", (int)length, text, pattern) >= CUL_PATH_SIZE)
        return 0;
    if (!strchr(pattern, '*')) return visit(path, CUL_FILE, context);
    HANDLE list = cul_full_path(path, wide) ? FindFirstFileW(wide, &found) : INVALID_HANDLE_VALUE;
    if (list == INVALID_HANDLE_VALUE) return 0;
    char *name = strrchr(path, '\\') + 1;
    int room = (int)(path + sizeof path - name), done = 0;
    do {
        if (WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, name, room, NULL, NULL))
            done = visit(path, CUL_FILE, context);
    } while (!done && FindNextFileW(list, &found));
    FindClose(list);
    return done;
}

static CUL_UNUSED int cul_goes_by(void *library, const char *name) {
    char buffer[CUL_PATH_SIZE];
    const char *slash = strrchr(cul_path(library, buffer), '\\');
    size_t length = strchr(name, '*') ? strcspn(name, "*") : strlen(name) + 1;
    return slash && _strnicmp(slash + 1, name, length) == 0;
}

static int cul_each_mapped(const char *files, cul_visitor *visit, void *context) {
    char path[CUL_PATH_SIZE];
    WCHAR wide[CUL_PATH_SIZE];
    CUL_EACH (name, files) {
        HMODULE mapped = cul_full_path(name, wide) ? GetModuleHandleW(wide) : NULL;
        if (mapped && visit(cul_path(mapped, path), CUL_MAPPED, context)) return 1;
    }
    return 0;
}

/* The most that a variable can hold, in characters and as UTF-8. */
enum { CUL_VALUE_LENGTH = 32768, CUL_VALUE_SIZE = 3 * CUL_VALUE_LENGTH };

typedef struct {
    WCHAR wide[CUL_VALUE_LENGTH];
    char text[CUL_VALUE_SIZE];
} cul_value;

/* The folders that the first part of a descriptor's folder stands for, separated by semicolons. */
static const char *cul_expand(const char *first, cul_value *value) {
    WCHAR key[MAX_PATH];
    DWORD length;
    if (strcmp(first, "System32") == 0) {
        length = GetSystemDirectoryW(value->wide, CUL_VALUE_LENGTH);
    } else if (strcmp(first, "<program>") == 0) {
        length = GetModuleFileNameW(NULL, value->wide, CUL_VALUE_LENGTH);
        if (length) *wcsrchr(value->wide, L'\\') = 0;
    } else if (*first == '$') {
        MultiByteToWideChar(CP_UTF8, 0, first + 1, -1, key, MAX_PATH);
        length = GetEnvironmentVariableW(key, value->wide, CUL_VALUE_LENGTH);
    } else {
        return first;
    }
    return length < CUL_VALUE_LENGTH ? cul_narrow(value->wide, length, value->text, CUL_VALUE_SIZE)
                                     : "";
}

/* "C:bin" is not: it lies in that drive's working directory. */
static int cul_is_absolute(const char *folder, size_t length) {
    if (length < 2 || folder[1] != ':') return strncmp(folder, "\\\\", 2) == 0;
    return length == 2 || folder[2] == '\\' || folder[2] == '/';
}

/* Each entry of a list that is separated by semicolons: `length` bytes at `entry`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): this declares `entry`. */
#define CUL_EACH_ENTRY(entry, length, list)                                                        \
    for (const char *entry = (list);                                                               \
         entry += strspn(entry, ";"), (length = strcspn(entry, ";")) > 0; entry += length)
/* NOLINTEND(bugprone-macro-parentheses) */

static int cul_visit_folder(const char *folder, size_t length, const char *name, cul_visitor *visit,
                            void *context) {
    char first[MAX_PATH], rest[CUL_PATH_SIZE];
    size_t head = strcspn(folder, "\\;"), size;
    snprintf(first, sizeof first, "%.*s", (int)head, folder);
    snprintf(rest, sizeof rest, "%.*s\\%s", (int)(length - head), folder + head, name);
    cul_value *value = (cul_value *)malloc(sizeof *value);
    int done = 0;
    CUL_EACH_ENTRY (each, size, value ? cul_expand(first, value) : "")
        if (!done && cul_is_absolute(each, size))
            done = cul_each_match(each, size, rest, visit, context);
    free(value);
    return done;
}

static int cul_each_installed(const char *files, const char *folders, cul_visitor *visit,
                              void *context) {
    size_t length;
    CUL_EACH (name, files)
        CUL_EACH_ENTRY (folder, length, folders ? folders : "<program>")
            if (cul_visit_folder(folder, length, name, visit, context)) return 1;
    return 0;
}

/* A companion that does not load is no error: the program may never need it. */
static CUL_COLD int cul_open_companion(const char *path, cul_kind kind, void *unused) {
    char reason[CUL_MESSAGE_SIZE];
    (void)unused;
    cul_debug(path, cul_open(path, kind, reason) ? "opened" : reason);
    return 0;
}

/* A DLL that is asked for by bare name is first looked for among those that are loaded. A name has
 * its release in it, so where several releases share a folder, all are opened. */
static void cul_open_companions(void *library, const char *place) {
    char buffer[CUL_PATH_SIZE], pattern[MAX_PATH];
    (void)place;
    CUL_EACH (name, CUL_COMPANIONS) {
        const char *file = cul_path(library, buffer), *slash = strrchr(file, '\\');
        snprintf(pattern, sizeof pattern, "\\%s", name);
        if (slash) cul_each_match(file, (size_t)(slash - file), pattern, cul_open_companion, NULL);
    }
}
