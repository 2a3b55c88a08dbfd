/* What is particular to nvJitLink. */

#define CUL_RANKED_FILES CUL_FILES CUL_OF_NVRTC_FILES
#define CUL_CORRECT_RELEASE cul_take_release_from_wheel
static void cul_take_release_from_wheel(const char *file, size_t folder, int *release);

#include "lack.c"
#include "toolkit_choice.c"

#define CUL_LACK cul_name_releases
#define CUL_PRIVATE_EXPORT "__nvJitLinkAPI"

/* From the library's folder to what pip leaves in site-packages, such as
 * nvidia_nvjitlink_cu12-12.9.86.dist-info. */
#ifdef _WIN32
#  define CUL_RECORDS "\\..\\..\\..\\nvidia_nvjitlink*\0\\..\\..\\..\\..\\nvidia_nvjitlink*\0"
#else
#  define CUL_RECORDS "/../../../nvidia_nvjitlink*\0"
#endif

static CUL_COLD int cul_read_record(const char *record, cul_kind kind, void *context) {
    int major = 0, minor = 0, *release = (int *)context;
    (void)kind;
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the widths bound them. */
    sscanf(strrchr(record, CUL_SLASH), "%*[^-]-%3d.%2d", &major, &minor);
    if (major == CUL_MAJOR(*release)) *release = CUL_RELEASE(major, minor);
    return 0;
}

/* The linker is a wheel of its own, and often of another release than the NVRTC beside it. */
static void cul_take_release_from_wheel(const char *file, size_t folder, int *release) {
    if (!strstr(file + folder, "JitLink")) return;
    CUL_EACH (records, CUL_RECORDS)
        cul_each_match(file, folder, records, cul_read_record, release);
}

/* Before 12.3 there are no plain names. Every 12 has the same functions under this suffix. */
#define CUL_FIND cul_find_plain_or_suffixed
static CUL_COLD void *cul_find_plain_or_suffixed(void *library, const char *symbol) {
    char suffixed[CUL_MESSAGE_SIZE];
    void *address = cul_symbol(library, symbol);
    if (address) return address;
    snprintf(suffixed, sizeof suffixed, "__%.300s_12_0", symbol);
    return cul_symbol(library, suffixed);
}

/* Before 12.3 there is no nvJitLinkVersion either, but each release adds a suffix of its own. */
int cuload_version(void) {
    unsigned major = 0, minor = 0;
    void *ask = cul_peek("nvJitLinkVersion");
    if (ask) {
        CUL_FUNCTION(ask, (unsigned *, unsigned *))(&major, &minor);
        return CUL_RELEASE(major, minor);
    }
    if (cul_peek("__nvJitLinkCreate_12_2")) return CUL_RELEASE(12, 2);
    if (cul_peek("__nvJitLinkCreate_12_1")) return CUL_RELEASE(12, 1);
    return cul_peek("__nvJitLinkCreate_12_0") ? CUL_RELEASE(12, 0) : 0;
}

/* The major version of the NVRTC that the process has, or else of the one that it would get. */
static int cul_major_of_nvrtc(cul_choice *choice) {
    char buffer[CUL_TEXT_SIZE], reason[CUL_MESSAGE_SIZE];
    const char *named = cul_setting(CUL_OF_NVRTC_SETTING, buffer);
    int release = named ? cul_release_of(named) : 0;
    if (named && cul_is_bare(named)) cul_read_release(named, CUL_FILE, &release);
    CUL_EACH (name, CUL_OF_NVRTC_FILES) {
        void *nvrtc = release ? NULL : cul_open(name, CUL_MAPPED, reason);
        if (!nvrtc) continue;
        cul_close(nvrtc);
        cul_read_release(name, CUL_FILE, &release);
    }
    if (release) return CUL_MAJOR(release);
    (void)CUL_EACH_CANDIDATE(CUL_OF_NVRTC_FILES, CUL_OF_NVRTC_FOLDERS, cul_consider, choice);
    return CUL_MAJOR(choice->release);
}

/* A linker takes what a compiler of its own major version has made, if it is no older. */
#define CUL_VISIT_FIRST cul_visit_match_for_nvrtc
static int cul_visit_match_for_nvrtc(cul_visitor *visit, void *context) {
    cul_choice choice = cul_new_choice(visit, context);
    if (cul_each_mapped(CUL_FILES, visit, context)) return 1;
    choice.major = cul_major_of_nvrtc(&choice);
    return cul_visit_best(&choice);
}
