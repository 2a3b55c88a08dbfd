/* The loader is compiled here with an observer, so that what is reported is the very search that
 * every other program makes. */
static void observe(const char *place, int kind, int outcome, const char *detail);
#define CUL_OBSERVE observe
#include "cuload.c"

#include "info.h"

#include <signal.h>

static Report *observed;

static void observe(const char *place, int kind, int outcome, const char *detail) {
    static const char *const names[] = {[CUL_ABSENT] = "absent",
                                        [CUL_ITSELF] = "cuload",
                                        [CUL_STUB] = "stub",
                                        [CUL_UNUSABLE] = "unusable",
                                        [CUL_ACCEPTED] = "accepted"};
    /* The system's search and the walk that follows it can meet the same file. */
    EACH (Attempt, earlier, observed->search)
        if (strcmp(earlier->place, place) == 0 && earlier->outcome == names[outcome]) return;
    APPEND(observed->search,
           (Attempt){text("%s", place), names[outcome], text("%s", detail), kind == CUL_MAPPED});
}

/* NULL if there is no such file. */
static const char *resolved(const char *path) {
    char *file = cul_is_bare(path) ? NULL : cul_resolve(path);
    const char *kept = file ? text("%s", file) : NULL;
    free(file);
    return kept;
}

Library describe_library(const char *path) {
    const char *file = resolved(path);
    const char *name = file ? strrchr(file, '/') : NULL;
    const char *suffix = name ? strstr(name, ".so.") : NULL;
    const char *number = suffix ? suffix + strlen(".so.") : "";
    /* A driver branch has three digits, unlike the 1 of libcuda.so.1.1. */
    bool is_release = strspn(number, "0123456789") >= 3;
    return (Library){.path = text("%s", path), .file = file, .release = is_release ? number : NULL};
}

/* These are only looked at: loading a second driver could disturb the first. */
static int note_other(const char *place, cul_kind kind, void *context) {
    Report *report = context;
    Library library = describe_library(place);
    (void)kind;
    if (!library.file || same(library.file, report->driver.file)) return 0;
    EACH (Library, other, report->others)
        if (same(library.file, other->file)) return 0;
    EACH (Attempt, attempt, report->search)
        if (same(library.file, resolved(attempt->place))) return 0;
    APPEND(report->others, library);
    return 0;
}

#ifdef SIGBUS
/* The system's loader is in mid-flight, so no report can follow. */
static void explain_bus_error(int number) {
    static const char words[] =
        "cuload-info: a library of the driver is cut short, and crashes every program that loads "
        "it.\nReinstall NVIDIA's driver. LD_DEBUG=libs cuload-info names the file last.\n";
    (void)number;
    _exit(write(STDERR_FILENO, words, sizeof words - 1) < 0 ? EXIT_MISUSED : EXIT_NOT_READY);
}
#endif

static void load(Report *report) {
    report->load_status = cuload_load(NULL);
    report->load_error = text("%s", cuload_last_error());
    if (report->load_status != CUDA_SUCCESS) return;
    report->driver = describe_library(cuload_driver_path());
    report->ptx.compiler = find_compiler();
}

void inspect_search(Report *report) {
    observed = report;
#ifdef SIGBUS
    void (*earlier)(int) = signal(SIGBUS, explain_bus_error);
    load(report);
    signal(SIGBUS, earlier);
#else
    load(report);
#endif
    CUL_VISIT_FIRST(note_other, report);
    cul_each_installed(CUL_FILES, CUL_FOLDERS, note_other, report);
}
