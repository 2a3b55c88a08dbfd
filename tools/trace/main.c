/* cuload-trace: shows and checks every call that a program makes to the CUDA driver. */

#define _GNU_SOURCE
#include "launcher.h"

#include <err.h>
#include <stdlib.h>

/* How long to wait for helpers that end because the program has, as those of Python's pools do. */
enum { GRACE = 200 * MILLISECOND };

static void drain_or_nap(void) {
    if (!queue_drain(report_record, report_flush)) queue_nap();
}

/* Returns whether some processes outlived the trace. */
static int follow(void) {
    while (!program_wait(!session->recording))
        drain_or_nap();
    for (uint64_t end = trace_now() + GRACE; session_has_others() && trace_now() < end;)
        drain_or_nap();
    int outlived = session_has_others();
    session->closed = 1;
    while (queue_drain(report_record, report_flush))
        continue;
    return outlived;
}

static void warn_of_unused_injections(void) {
    for (int i = 0; i < session->injection_count; i++)
        if (!session->injections[i].used) warnx("--inject %s changed no call", injection_texts[i]);
}

static int pretence_held(void) {
    if (!session->older_driver) return 1;
    warnx("cannot pretend %d.%d: the driver is only CUDA %d.%d, and the program saw that",
          CUL_PARTS(session->pretended), CUL_PARTS(session->older_driver));
    return 0;
}

int main(int argc, char **argv) {
    program_prepare();
    const char *address = session_create();
    if (!address) err(EXIT_TRACER_FAILED, "cannot create shared memory");
    char **command = options_read(argc, argv);
    stage_library(address);
    gap_expect_program(command[0]);
    program_start(command);
    report_begin();
    int outlived = follow();

    report_unfinished();
    if (session->counting)
        summary_write(outlived);
    else
        summary_write_unshown_misses();
    int written = report_end();
    if (session->dropped) warnx("some calls are not shown: the program overwrote their queue");
    if (!session->counting) summary_warn(outlived);
    warn_of_unused_injections();
    int held = pretence_held();
    program_mirror_exit(written && held ? EXIT_SUCCESS : EXIT_TRACER_FAILED);
}
