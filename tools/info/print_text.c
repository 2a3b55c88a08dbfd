/* The report for people. */
#include "info.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MEBIBYTE = 1 << 20 };

/* Control characters are spelled out, so that a path cannot forge a line or drive the terminal. */
static void row(const char *label, const char *value) {
    printf("%-15s", label);
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        printf(iscntrl(*c) ? "\\x%02x" : "%c", *c);
    putchar('\n');
}

static bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* For a bare name, the system's loader may have more to say, such as that a dependency is gone. */
static bool found_nothing(const Attempt *attempt) {
    const char *detail = attempt->detail;
    return same(detail, "not found") ||
           (starts_with(detail, attempt->place) && strstr(detail, strerror(ENOENT)));
}

static void print_attempts(const Report *report) {
    int empty = 0;
    EACH (Attempt, attempt, report->search)
        if (found_nothing(attempt)) empty++;
    if (empty) row("Search", text("nothing at %d of the places tried (--json lists them)", empty));

    const char *label = empty ? "" : "Search";
    EACH (Attempt, attempt, report->search) {
        if (found_nothing(attempt)) continue;
        row(label, text("%s%s: %s", attempt->place, attempt->mapped ? " (already loaded)" : "",
                        attempt->detail));
        label = "";
    }
}

static void print_search(const Report *report) {
    print_attempts(report);
    row("Driver", report->driver.path ? library_text(&report->driver) : "none");
    if (report->driver.path) row("CUDA version", version_text(report->version));
    EACH (Library, other, report->others)
        row(other == report->others.items ? "Also found" : "", library_text(other));
}

static void print_driver(const Report *report, bool list_missing) {
    row("cuInit", status_text(report->init_status));
    EACH (Device, device, report->devices)
        row(text("Device %d", (int)(device - report->devices.items)),
            device->status
                ? status_text(device->status)
                : text("%s, compute capability %d.%d, %lu MiB, %s", device->name, device->major,
                       device->minor, (unsigned long)(device->memory / MEBIBYTE), device->uuid));
    if (report->ptx.compiler.path) row("PTX compiler", library_text(&report->ptx.compiler));
    if (report->ptx.tried) row("Loading PTX", status_text(report->ptx.status));
    row("Entry points",
        text("%d of %d", report->entry_points - (int)report->missing.count, report->entry_points));
    if (!list_missing) return;
    EACH (EntryPoint, entry, report->missing)
        row(entry == report->missing.items ? "Missing" : "",
            text("%s (CUDA %s)", entry->symbol, version_text(entry->since)));
}

/* Without a driver, the places where the others were sought would only bury the problem. */
static void print_extra(const Extra *extra, bool has_driver) {
    const Library *library = &extra->library;
    if (!library->path && !has_driver &&
        starts_with(extra->error, text("no %s found", extra->title)))
        row(extra->title, "not found");
    else if (!library->path)
        row(extra->title, text("none: %s", extra->error));
    else if (extra->error)
        row(extra->title, text("%s: %s", library->path, extra->error));
    else if (library->release || !extra->version)
        row(extra->title, library_text(library));
    else
        row(extra->title, text("%s (%s)", library->path, version_text(extra->version)));
    if (extra->init_text) row("nvmlInit", text("%s (%d)", extra->init_text, extra->init_status));
}

static void print_problem(const char *label, const Problem *problem) {
    row(label, problem->cause);
    row("Remedy", problem->remedy);
}

void print_text(const Report *report, bool list_missing) {
    row("cuload", CULOAD_VERSION);
    print_search(report);
    row("Kernel module", report->kernel_module ? report->kernel_module : "not found");
    if (report->visible_devices)
        row("Environment", text("CUDA_VISIBLE_DEVICES=%s", report->visible_devices));
    if (report->driver.path) print_driver(report, list_missing);
    for (int i = 0; i < EXTRA_COUNT; i++)
        print_extra(&report->extras[i], report->driver.path != NULL);
    putchar('\n');
    EACH (Problem, warning, report->warnings) {
        print_problem("Warning", warning);
        putchar('\n');
    }
    if (report->problem.kind)
        print_problem("Problem", &report->problem);
    else
        puts("CUDA is ready.");
}
