/* cuload-info gathers a report, draws a conclusion from it, and prints both. */
#ifndef INFO_H
#define INFO_H

/* The oldest bindings, so that an old driver can be examined too. */
#ifndef CULOAD_CUDA_MAJOR
#  define CULOAD_CUDA_MAJOR 11
#endif
#include "../../src/runtime/release.h"
#include "cuload.h"

#include <stdbool.h>
#include <stddef.h>

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }
#define APPEND(list, ...)                                                                          \
    ((list).items = resized((list).items, ((list).count + 1) * sizeof *(list).items),              \
     (list).items[(list).count++] = (__VA_ARGS__))
#define EACH(type, item, list)                                                                     \
    for (const type *(item) = (list).items; (item) && (item) < (list).items + (list).count;        \
         (item)++)

enum { EXIT_READY, EXIT_NOT_READY, EXIT_MISUSED, EXIT_TOO_OLD };

typedef struct {
    const char *place, *outcome, *detail;
    bool mapped;
} Attempt;

typedef struct {
    const char *path;
    const char *file;    /* with links resolved */
    const char *release; /* "575.57.08", or NULL if the file's name does not say */
} Library;

typedef struct {
    char name[256], uuid[48];
    int major, minor;
    size_t memory;
    CUresult status;
} Device;

#define PTX_COMPILER "libnvidia-ptxjitcompiler.so.1"

typedef struct {
    Library compiler;        /* its path is NULL if it was not found */
    const char *disabled_by; /* the variable that turns compiling off, or NULL */
    bool tried, had_context;
    CUresult status; /* of the trial, if there was one */
} Ptx;

/* A library that goes with the driver, and that CUDA itself can do without. */
enum { NVRTC, NVJITLINK, NVML, EXTRA_COUNT };
typedef struct {
    const char *name, *title, *setting;
    Library library;   /* its path is NULL if it was not found */
    const char *error; /* why it cannot be used, or NULL */
    int version;       /* of CUDA, or 0 if that is not known */
    int init_status;   /* NVML's, as a code and in its own words */
    const char *init_text;
} Extra;

typedef enum { ON_LINUX, ON_WSL, ON_JETSON, ON_WINDOWS } Platform;

typedef struct {
    const char *symbol;
    int since;
} EntryPoint;

typedef struct {
    const char *kind; /* NULL if all is well */
    const char *cause, *remedy;
} Problem;

typedef struct {
    int required; /* by --require, or 0 */

    LIST(Attempt) search;
    CUresult load_status;
    const char *load_error;
    Library driver;
    int version;
    LIST(Library) others;

    Platform platform;
    const char *memory_limit;  /* such as "ulimit -v 50000", or NULL */
    const char *kernel_module; /* its version, or NULL */
    const char *denied_file;   /* a device file that CUDA needs and this user may not open */
    bool may_have_gpu;         /* false only where the device files say that there is none */
    const char *visible_devices;

    CUresult init_status;
    LIST(Device) devices;
    int entry_points;
    LIST(EntryPoint) missing;
    Ptx ptx;

    Extra extras[EXTRA_COUNT];
    LIST(Problem) warnings; /* about those */

    Problem problem;
} Report;

void inspect_search(Report *report);
Library describe_library(const char *path);
void inspect_driver(Report *report);
Library find_compiler(void);
void disable_ptx_cache(void);
void inspect_ptx(Report *report);
void inspect_system(Report *report);
void inspect_libraries(Report *report);
void find_mismatches(Report *report);
Problem diagnose(const Report *report);
void print_text(const Report *report, bool list_missing);
void print_json(const Report *report, bool list_missing);

/* Memory lasts until the program ends, and the program ends if there is none. */
void *resized(void *memory, size_t size);
#ifdef __GNUC__
__attribute__((format(printf, 1, 2)))
#endif
const char *text(const char *format, ...);
const char *version_text(int version);
const char *status_text(CUresult status);
const char *library_text(const Library *library);
bool same(const char *a, const char *b); /* false if either is NULL */

#endif
