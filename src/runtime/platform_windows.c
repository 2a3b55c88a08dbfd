/* Windows. */

#include <windows.h>

#define CUL_TEXT_SIZE CUL_PATH_SIZE

/* `length` is what the call that filled `wide`, of `size` characters, returned. Text that does not
 * fit becomes a name that no file can have. */
static const char *cul_narrow(const WCHAR *wide, DWORD length, char *text, DWORD size) {
    if (length == 0) return "";
    if (length >= size || !WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL))
        return "<too long>";
    return text;
}

static int cul_is_bare(const char *place) {
    return !strpbrk(place, "\\/:");
}

/* A bare name is kept as it is, since completing it would put it in the working directory. */
static int cul_full_path(const char *place, WCHAR *full) {
    WCHAR wide[CUL_PATH_SIZE];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, place, -1, wide, CUL_PATH_SIZE))
        return 0;
    if (cul_is_bare(place)) return lstrcpyW(full, wide) != NULL;
    DWORD length = GetFullPathNameW(wide, CUL_PATH_SIZE, full, NULL);
    if (length >= CUL_PATH_SIZE) SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length > 0 && length < CUL_PATH_SIZE;
}

static const char *cul_setting(const char *name, char *buffer) {
    WCHAR key[MAX_PATH], value[CUL_PATH_SIZE];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, key, MAX_PATH);
    DWORD length = GetEnvironmentVariableW(key, value, CUL_PATH_SIZE);
    return length ? cul_narrow(value, length, buffer, CUL_PATH_SIZE) : NULL;
}

static void cul_describe_error(DWORD code, char *reason) {
    WCHAR wide[CUL_MESSAGE_SIZE - 32];
    char text[CUL_MESSAGE_SIZE - 32];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                      FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                  NULL, code, 0, wide, sizeof text, NULL);
    snprintf(reason, CUL_MESSAGE_SIZE, "%s(error %lu)",
             cul_tail(cul_narrow(wide, length, text, sizeof text)), (unsigned long)code);
}

static void *cul_open(const char *place, cul_kind kind, char *reason) {
    WCHAR path[CUL_PATH_SIZE];
    HMODULE library = NULL;
    DWORD mode = 0, beside = cul_is_bare(place) ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* no dialog for a damaged file */
    if (cul_full_path(place, path)) {
        if (kind == CUL_MAPPED)
            GetModuleHandleExW(0, path, &library);
        else
            library = LoadLibraryExW(path, NULL, beside | LOAD_LIBRARY_SEARCH_SYSTEM32);
    }
    if (!library) cul_describe_error(GetLastError(), reason);
    SetThreadErrorMode(mode, NULL);
    return library;
}

static char *cul_resolve(const char *path) {
    WCHAR full[CUL_PATH_SIZE];
    char file[CUL_PATH_SIZE];
    if (!cul_full_path(path, full) || GetFileAttributesW(full) == INVALID_FILE_ATTRIBUTES)
        return NULL;
    return _strdup(cul_narrow(full, (DWORD)wcslen(full), file, CUL_PATH_SIZE));
}

static void cul_close(void *library) {
    FreeLibrary((HMODULE)library);
}

static void *cul_symbol(void *library, const char *symbol) {
    FARPROC function = GetProcAddress((HMODULE)library, symbol);
    void *address;
    memcpy(&address, &function, sizeof address);
    return address;
}

static const char *cul_path(void *library, char *buffer) {
    static void *kept;
    WCHAR wide[CUL_PATH_SIZE];
    if (buffer) {
        DWORD length = GetModuleFileNameW((HMODULE)library, wide, CUL_PATH_SIZE);
        return cul_narrow(wide, length, buffer, CUL_PATH_SIZE);
    }
    if (!cul_load(&kept)) {
        char text[CUL_PATH_SIZE];
        char *copy = _strdup(cul_path(library, text));
        if (!copy) return "";
        if (cul_publish(&kept, NULL, copy) != copy) free(copy);
    }
    return (const char *)cul_load(&kept);
}

/* Windows links to import libraries, and looks a symbol up in one DLL alone. */
static CUL_UNUSED int cul_is_stub(const char *path) {
    (void)path;
    return 0;
}

static CUL_UNUSED int cul_may_be_stub(void *library) {
    (void)library;
    return 0;
}

static CUL_UNUSED int cul_owns(void *library, void *address) {
    (void)library;
    (void)address;
    return 1;
}

#include "places_windows.c"
