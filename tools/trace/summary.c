/* What the launcher says at the end: the table of calls, what the driver lacked, and what may be
 * missing from the trace. */

#define _GNU_SOURCE
#include "launcher.h"

#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "trace_facts.h"

enum { MOST_DOUBTS = 16, DOUBT_SIZE = NAME_MAX + 128 };

/* The reasons why calls may be missing, as sentences. */
typedef struct {
    int count, has_more;
    char text[MOST_DOUBTS][DOUBT_SIZE];
} doubts;

static __attribute__((format(printf, 2, 3))) void doubt(doubts *all, const char *format, ...) {
    if (all->count == MOST_DOUBTS) {
        all->has_more = 1;
        return;
    }
    char *text = all->text[all->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, DOUBT_SIZE, format, arguments);
    va_end(arguments);
    for (; *text; text++)
        if (iscntrl((unsigned char)*text)) *text = '?';
}

static void doubt_gap(doubts *all, const trace_gap *gap) {
    if (gap->kind == GAP_PROGRAM)
        doubt(all, "%.*s ran untraced (static, set-user-ID, isolated, or environment cleared)",
              NAME_MAX, gap->name);
    else if (gap->kind == GAP_LIBRARY)
        doubt(all, "the functions of %.*s could not be traced", NAME_MAX, gap->name);
    else
        doubt(all, "the program asked for %.*s, which this tracer does not know", NAME_MAX,
              gap->name);
}

static void find_doubts(doubts *all, int outlived) {
    all->count = 0;
    all->has_more = session->gaps_overflowed;
    if (outlived) doubt(all, "some processes were still running when the program ended");
    if (session->newer_driver)
        doubt(all, "the driver is CUDA %d.%d, and this tracer knows the functions of %d.%d",
              CUL_PARTS(session->newer_driver), CUL_PARTS(NEWEST_RELEASE));
    for (int i = 0; i < MOST_GAPS; i++) {
        const trace_gap *gap = gap_at(i);
        if (gap) doubt_gap(all, gap);
    }
}

static void each_doubt(const doubts *all, void (*say)(const char *)) {
    for (int i = 0; i < all->count; i++)
        say(all->text[i]);
    if (all->has_more) say("more than can be listed ran untraced");
}

typedef struct {
    const char *symbol;
    uint64_t calls, failed, refused, nanoseconds;
} row;

static void add_to(row *sum, row more) {
    sum->calls += more.calls;
    sum->failed += more.failed;
    sum->refused += more.refused;
    sum->nanoseconds += more.nanoseconds;
}

static int slowest_first(const void *a, const void *b) {
    uint64_t first = ((const row *)a)->nanoseconds, second = ((const row *)b)->nanoseconds;
    if (first == second) return 0;
    return first > second ? -1 : 1;
}

static void write_row(const row *r) {
    double time = (double)r->nanoseconds / MICROSECOND;
    report_print("%10" PRIu64 " %8" PRIu64 " %8" PRIu64 " %14.1f %12.3f  %s\n", r->calls, r->failed,
                 r->refused, time, r->calls ? time / (double)r->calls : 0, r->symbol);
}

/* Returns the newest function that was called, or NULL for none. */
static const trace_function *write_table(void) {
    row rows[FUNCTION_COUNT], total = {.symbol = "total"};
    size_t count = 0;
    const trace_function *newest = NULL;
    for (int id = 0; id < FUNCTION_COUNT; id++) {
        row sum = {.symbol = trace_functions[id].symbol};
        for (size_t shard = 0; shard < SHARDS && shard < session->threads; shard++) {
            const trace_count *c = &session->shards[shard].counts[id];
            add_to(&sum, (row){NULL, c->calls, c->failed, c->refused, c->nanoseconds});
        }
        if (!sum.calls) continue;
        if (!newest || trace_functions[id].needs > newest->needs) newest = &trace_functions[id];
        if (!session->selected[id] || (session->only_failed && !sum.failed)) continue;
        rows[count++] = sum;
        add_to(&total, sum);
    }
    if (!newest) return NULL;
    qsort(rows, count, sizeof *rows, slowest_first);
    report_print("     calls   failed  refused       total µs      µs/call  function\n");
    for (size_t i = 0; i < count; i++)
        write_row(&rows[i]);
    write_row(&total);
    return newest;
}

static void write_need(const char *purpose, const trace_function *newest) {
    report_print("Oldest driver for %s: %s, for %s\n", purpose, release_needed(newest).text,
                 newest->symbol);
}

/* The selected functions that were looked up in vain, in the order of their last look-ups. */
typedef struct {
    int count, ids[FUNCTION_COUNT];
} misses;

static int earliest_first(const void *a, const void *b) {
    uint64_t first = session->last_miss[*(const int *)a];
    uint64_t second = session->last_miss[*(const int *)b];
    if (first == second) return 0;
    return first < second ? -1 : 1;
}

static misses find_misses(void) {
    misses all = {0};
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (session->last_miss[id] && session->selected[id]) all.ids[all.count++] = id;
    qsort(all.ids, (size_t)all.count, sizeof *all.ids, earliest_first);
    return all;
}

/* Probes come at the start of a program, and the call that it cannot do without comes last. */
static void write_misses(const misses *all) {
    if (!all->count) return;
    int unlisted = all->count > MOST_MISSES_LISTED ? all->count - MOST_MISSES_LISTED : 0;
    report_print(
        "The driver lacks %d function%s that the program looked up, to call or to probe:\n",
        all->count, all->count == 1 ? "" : "s");
    if (unlisted) report_print("    ... %d looked up earlier (-e chooses among them)\n", unlisted);
    for (int i = unlisted; i < all->count; i++) {
        const trace_function *f = &trace_functions[all->ids[i]];
        report_print("    %s needs %s\n", f->symbol, release_needed(f).text);
    }
}

void summary_write_unshown_misses(void) {
    misses all = find_misses();
    if (all.count > report_misses_shown()) write_misses(&all);
}

/* Returns the newest function that was looked up in vain, or NULL for none. */
static const trace_function *newest_miss(void) {
    const trace_function *newest = NULL;
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (session->last_miss[id] && (!newest || trace_functions[id].needs > newest->needs))
            newest = &trace_functions[id];
    return newest;
}

static const char *why_no_call(void) {
    return session->found_driver ? "" : ": no traced process loaded a driver";
}

static void write_doubt(const char *text) {
    report_print("Calls may be missing: %s\n", text);
}

void summary_write(int outlived) {
    doubts all;
    find_doubts(&all, outlived);
    const trace_function *newest = write_table(), *missed = newest_miss();
    misses lacking = find_misses();
    write_misses(&lacking);
    each_doubt(&all, write_doubt);
    int complete = !all.count && !all.has_more && !missed;
    if (newest)
        write_need(complete ? "this run" : "the calls seen", newest);
    else
        report_print("No call to the driver was seen%s.\n", why_no_call());
    if (missed) write_need("the failed look-ups", missed);
}

static void warn_of_doubt(const char *text) {
    warnx("calls may be missing: %s", text);
}

void summary_warn(int outlived) {
    doubts all;
    find_doubts(&all, outlived);
    each_doubt(&all, warn_of_doubt);
    if (!session->threads) warnx("no call was seen%s", why_no_call());
}
