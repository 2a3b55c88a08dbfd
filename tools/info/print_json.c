/* The report for programs. Every key is always present, with null for what is not known. */
#include "info.h"

#include <stdio.h>

// NOLINTBEGIN(clang-analyzer-security.ArrayBound): a NUL ends any sequence

/* The length of the well-formed UTF-8 sequence at `c`, or 0. mblen would depend on the locale. */
static int sequence_length(const unsigned char *c) {
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*c < 0x80) return 1;
    if (*c < 0xC0 || *c > 0xF4) return 0;
    int length = *c < 0xE0 ? 2 : *c < 0xF0 ? 3 : 4;
    unsigned code = *c & (0x7Fu >> length);
    for (int i = 1; i < length; i++) {
        if ((c[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (c[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

/* Prints `before`, then `value` as a JSON string. A byte that is not UTF-8 becomes U+FFFD. */
static void string(const char *before, const char *value) {
    printf("%s%s", before, value ? "\"" : "null");
    if (!value) return;
    for (const unsigned char *c = (const unsigned char *)value; *c;) {
        int length = sequence_length(c);
        if (length == 0)
            printf("\\ufffd");
        else if (*c < ' ')
            printf("\\u%04x", *c);
        else
            printf("%s%.*s", *c == '"' || *c == '\\' ? "\\" : "", length, (const char *)c);
        c += length ? length : 1;
    }
    putchar('"');
}

// NOLINTEND(clang-analyzer-security.ArrayBound)

#define ARRAY(key, type, list, print)                                                              \
    do {                                                                                           \
        printf(",\n  \"" key "\": [");                                                             \
        EACH (type, item, list) {                                                                  \
            printf("%s\n    {", item == (list).items ? "" : ",");                                  \
            print(item);                                                                           \
            putchar('}');                                                                          \
        }                                                                                          \
        printf((list).count ? "\n  ]" : "]");                                                      \
    } while (0)

static void print_attempt(const Attempt *attempt) {
    string("\"place\": ", attempt->place);
    printf(", \"already_loaded\": %s", attempt->mapped ? "true" : "false");
    string(", \"outcome\": ", attempt->outcome);
    string(", \"detail\": ", attempt->detail);
}

static void print_library(const Library *library) {
    string("\"path\": ", library->path);
    string(", \"file\": ", library->file);
    string(", \"release\": ", library->release);
}

static void print_device(const Device *device) {
    bool known = device->status == CUDA_SUCCESS;
    printf("\"status\": %d", (int)device->status);
    string(", \"name\": ", known ? device->name : NULL);
    string(", \"compute_capability\": ",
           known ? text("%d.%d", device->major, device->minor) : NULL);
    printf(known ? ", \"memory_bytes\": %zu" : ", \"memory_bytes\": null", device->memory);
    string(", \"uuid\": ", known ? device->uuid : NULL);
}

static void print_entry_point(const EntryPoint *entry) {
    string("\"symbol\": ", entry->symbol);
    printf(", \"since\": %d", entry->since);
}

static void print_extra(const Extra *extra) {
    print_library(&extra->library);
    printf(", \"version\": %s", extra->version ? text("%d", extra->version) : "null");
    printf(", \"init\": %s", extra->init_text ? text("%d", extra->init_status) : "null");
    string(", \"error\": ", extra->error);
}

static void print_problem(const Problem *problem) {
    string("\"kind\": ", problem->kind);
    string(", \"cause\": ", problem->cause);
    string(", \"remedy\": ", problem->remedy);
}

/* Opens the object under `key`, or says null. */
static bool object(const char *key, const void *known) {
    printf(",\n  \"%s\": %s", key, known ? "{" : "null");
    return known != NULL;
}

void print_json(const Report *report, bool list_missing) {
    string("{\n  \"cuload\": ", CULOAD_VERSION);
    ARRAY("search", Attempt, report->search, print_attempt);
    if (object("driver", report->driver.path)) {
        print_library(&report->driver);
        printf(", \"version\": %d, \"init\": %d", report->version, (int)report->init_status);
        printf(", \"entry_points\": %d, \"known_entry_points\": %d}",
               report->entry_points - (int)report->missing.count, report->entry_points);
    }
    ARRAY("also_found", Library, report->others, print_library);
    string(",\n  \"kernel_module\": ", report->kernel_module);
    string(",\n  \"cuda_visible_devices\": ", report->visible_devices);
    ARRAY("devices", Device, report->devices, print_device);
    if (object("ptx_compiler", report->ptx.compiler.path)) {
        print_library(&report->ptx.compiler);
        putchar('}');
    }
    printf(",\n  \"ptx_status\": %s", report->ptx.tried ? text("%d", report->ptx.status) : "null");
    if (list_missing) ARRAY("missing", EntryPoint, report->missing, print_entry_point);
    for (int i = 0; i < EXTRA_COUNT; i++) {
        printf(",\n  \"%s\": {", report->extras[i].name);
        print_extra(&report->extras[i]);
        putchar('}');
    }
    ARRAY("warnings", Problem, report->warnings, print_problem);
    if (object("problem", report->problem.kind)) {
        print_problem(&report->problem);
        putchar('}');
    }
    puts("\n}");
}
