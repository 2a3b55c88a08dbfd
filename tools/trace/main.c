/* cuload-trace: shows and checks every call that a program makes to the CUDA driver. */

#define _GNU_SOURCE
#include "launcher.h"

#include <cuload.h>
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char usage[] =
    "Usage: cuload-trace [OPTION]... PROGRAM [ARGUMENT]...\n"
    "Run PROGRAM, and show and check every call that it and its children make to the CUDA driver.\n"
    "\n"
    "  -o, --output FILE    write lines and summary to FILE instead of standard error\n"
    "  -Z, --failed         show only calls that failed\n"
    "  -e, --filter NAMES   show only these functions, such as 'cuMem*,!cuMemGetInfo'\n"
    "  -c, --summary        write calls, failures and time per function instead of lines\n"
    "  -j, --json FILE      write a timeline for Perfetto to FILE instead of lines\n"
    "  -l, --lines          write lines as well as the summary or timeline\n"
    "  -h, --help           show this text\n"
    "  -V, --version        show the version\n";

const trace_function trace_functions[] = {
#define FUNCTION(symbol, name, since, branch, query) {#symbol, name, since, branch},
#include "trace_functions.inc"
#undef FUNCTION
};

/* A later pattern overrides an earlier one. Unless the very first excludes, nothing is selected
 * before it. */
static void filter(char *selected, char *patterns) {
    static int begun;
    for (char *pattern; (pattern = strsep(&patterns, ",")) != NULL; begun = 1) {
        int exclude = *pattern == '!', matched = 0;
        if (!begun) memset(selected, exclude, FUNCTION_COUNT);
        pattern += exclude;
        for (int id = 0; id < FUNCTION_COUNT; id++) {
            const trace_function *f = &trace_functions[id];
            if (fnmatch(pattern, f->symbol, 0) != 0 && fnmatch(pattern, f->name, 0) != 0) continue;
            selected[id] = (char)!exclude;
            matched = 1;
        }
        if (!matched) errx(EXIT_TRACER_FAILED, "no driver function matches '%s'", pattern);
    }
}

static _Noreturn void point_to_help(void) {
    fputs("Try 'cuload-trace --help'.\n", stderr);
    exit(EXIT_TRACER_FAILED);
}

/* Sets up the session and the report, and returns the command to run. */
static char **read_options(int argc, char **argv, trace_session *session) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"failed", no_argument, NULL, 'Z'},
                                            {"filter", required_argument, NULL, 'e'},
                                            {"summary", no_argument, NULL, 'c'},
                                            {"json", required_argument, NULL, 'j'},
                                            {"lines", no_argument, NULL, 'l'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    const char *output = NULL, *json = NULL;
    int lines = 0;
    memset(session->selected, 1, FUNCTION_COUNT);
    for (int option; (option = getopt_long(argc, argv, "+o:Ze:cj:lhV", options, NULL)) != -1;) {
        switch (option) {
        case 'o':
            output = optarg;
            break;
        case 'Z':
            session->only_failed = 1;
            break;
        case 'e':
            filter(session->selected, optarg);
            break;
        case 'c':
            session->counting = 1;
            break;
        case 'j':
            json = optarg;
            break;
        case 'l':
            lines = 1;
            break;
        case 'h':
            exit(fputs(usage, stdout) < 0);
        case 'V':
            exit(puts("cuload-trace " CULOAD_VERSION) < 0);
        default:
            point_to_help();
        }
    }
    if (optind == argc) {
        warnx("no program to run");
        point_to_help();
    }
    if (!session->counting && (output || !json)) lines = 1;
    report_open(output, json, lines);
    session->recording = (char)(lines || json);
    session->wait = report_wait();
    return argv + optind;
}

static void follow(trace_session *session) {
    while (!program_wait(!session->recording))
        if (!session_drain(session, report_record, report_flush)) session_nap(session);
    session->closed = 1;
    stage_remove();
    while (session_drain(session, report_record, report_flush))
        continue;
}

int main(int argc, char **argv) {
    int id;
    trace_session *session = session_create(&id);
    if (!session) err(EXIT_TRACER_FAILED, "cannot create shared memory");
    char **command = read_options(argc, argv, session);

    int traced = cuload_load(NULL) == CUDA_SUCCESS;
    if (traced)
        stage_standin(id);
    else
        warnx("running %s untraced: %s", command[0], cuload_last_error());
    program_start(command);
    report_begin();
    follow(session);

    report_unfinished(session);
    if (session->counting) report_summary(session);
    int complete = report_end();
    if (session->dropped) warnx("%" PRIu64 " calls could not be shown", session->dropped);
    if (traced && !session->threads)
        warnx("no call was seen: either none was made, or LD_LIBRARY_PATH was bypassed");
    program_mirror_exit(complete ? EXIT_SUCCESS : EXIT_TRACER_FAILED);
}
