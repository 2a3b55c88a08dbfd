#define _GNU_SOURCE
#include "launcher.h"

#include <cuload.h>
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../cuda_version.h"
#include "text.h"
#include "trace_facts.h"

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
    "      --pretend X.Y    make the driver look like that older CUDA version, such as 12.2\n"
    "      --inject NAMES:error=CODE[:when=FIRST[..LAST][+[STEP]]]\n"
    "                       make those calls fail without reaching the driver, such as\n"
    "                       cuMemAlloc:error=CUDA_ERROR_OUT_OF_MEMORY:when=3\n"
    "  -h, --help           show this text\n"
    "  -V, --version        show the version\n";

const char *injection_texts[MOST_INJECTIONS];

enum { NOT_SELECTED, SELECTED };

/* Moves past `prefix` if the text starts with it. */
static int skip(const char **text, const char *prefix) {
    if (!starts_with(*text, prefix)) return 0;
    *text += strlen(prefix);
    return 1;
}

/* A later pattern overrides an earlier one. If the very first one excludes, it starts from every
 * function; otherwise it starts from none. */
static void select_functions(char *selected, char *patterns, int is_first) {
    if (is_first) memset(selected, *patterns == '!' ? SELECTED : NOT_SELECTED, FUNCTION_COUNT);
    for (const char *pattern; (pattern = strsep(&patterns, ",")) != NULL;) {
        int excludes = skip(&pattern, "!"), matched = 0;
        for (int id = 0; id < FUNCTION_COUNT; id++) {
            const trace_function *f = &trace_functions[id];
            if (fnmatch(pattern, f->symbol, 0) != 0 && fnmatch(pattern, f->name, 0) != 0) continue;
            selected[id] = excludes ? NOT_SELECTED : SELECTED;
            matched = 1;
        }
        if (!matched) errx(EXIT_TRACER_FAILED, "no driver function matches '%s'", pattern);
    }
}

/* Moves past decimal digits. Returns 0 for none, or for too many. */
static uint64_t read_number(const char **text) {
    char *end;
    if (!isdigit((unsigned char)**text)) return 0;
    errno = 0;
    uint64_t number = strtoull(*text, &end, 10);
    *text = end;
    return errno ? 0 : number;
}

static int read_version(const char *given) {
    int version = parse_cuda_version(given);
    if (!version)
        errx(EXIT_TRACER_FAILED, "--pretend takes a CUDA version such as 12.2, not '%s'", given);

    int oldest = trace_functions[ID_cuDriverGetVersion].needs;
    if (version < oldest || version > NEWEST_RELEASE)
        errx(EXIT_TRACER_FAILED, "cannot pretend %s: the versions known are %d.%d to %d.%d", given,
             CUL_PARTS(oldest), CUL_PARTS(NEWEST_RELEASE));
    return version;
}

static int read_error(const char *given) {
    static const struct {
        const char *name;
        int value;
    } results[] = {RESULTS};
    const char *text = given;
    uint64_t code = read_number(&text);
    if (*text) code = 0;
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        if (strcmp(results[i].name, given) == 0) code = (uint64_t)results[i].value;
    if (code == 0 || code > INT_MAX)
        errx(EXIT_TRACER_FAILED,
             "--inject: '%s' is no error: give a name such as CUDA_ERROR_OUT_OF_MEMORY, or its "
             "number",
             given);
    return (int)code;
}

static void read_when(const char *given, trace_injection *rule) {
    const char *text = given;
    rule->first = read_number(&text);
    int is_range = skip(&text, "..");
    rule->last = is_range ? read_number(&text) : rule->first;
    if (skip(&text, "+")) {
        if (!is_range) rule->last = UINT64_MAX;
        if (*text) rule->step = read_number(&text);
    }
    if (*text || !rule->first || rule->last < rule->first || !rule->step)
        errx(EXIT_TRACER_FAILED,
             "--inject: when= takes calls counted from 1, such as 3, 3..5, 3+ or 3+2, not '%s'",
             given);
}

static void read_injection(const char *given) {
    if (session->injection_count == MOST_INJECTIONS)
        errx(EXIT_TRACER_FAILED, "--inject can be given at most %d times", MOST_INJECTIONS);
    injection_texts[session->injection_count] = given;
    trace_injection *rule = &session->injections[session->injection_count++];
    *rule = (trace_injection){.first = 1, .last = UINT64_MAX, .step = 1};

    char *rest = strdupa(given);
    const char *error = NULL, *when = NULL;
    select_functions(rule->selected, strsep(&rest, ":"), 1);
    for (const char *part; (part = strsep(&rest, ":")) != NULL;) {
        if (!error && skip(&part, "error="))
            error = part;
        else if (!when && skip(&part, "when="))
            when = part;
        else
            errx(EXIT_TRACER_FAILED, "--inject takes one error= and one when=, not '%s'", part);
    }
    if (!error) errx(EXIT_TRACER_FAILED, "--inject %s lacks :error=CODE", given);
    rule->error = read_error(error);
    if (when) read_when(when, rule);
}

static _Noreturn void print_and_exit(const char *text) {
    if (fputs(text, stdout) < 0 || fflush(stdout) != 0)
        err(EXIT_TRACER_FAILED, "cannot write to standard output");
    exit(EXIT_SUCCESS);
}

static _Noreturn void point_to_help(void) {
    fputs("Try 'cuload-trace --help'.\n", stderr);
    exit(EXIT_TRACER_FAILED);
}

char **options_read(int argc, char **argv) {
    enum { PRETEND = 256, INJECT };
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"failed", no_argument, NULL, 'Z'},
                                            {"filter", required_argument, NULL, 'e'},
                                            {"summary", no_argument, NULL, 'c'},
                                            {"json", required_argument, NULL, 'j'},
                                            {"lines", no_argument, NULL, 'l'},
                                            {"pretend", required_argument, NULL, PRETEND},
                                            {"inject", required_argument, NULL, INJECT},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    const char *output = NULL, *json = NULL;
    int lines = 0, has_filter = 0;
    memset(session->selected, SELECTED, FUNCTION_COUNT);
    for (int option; (option = getopt_long(argc, argv, "+o:Ze:cj:lhV", options, NULL)) != -1;) {
        switch (option) {
        case 'o':
            output = optarg;
            break;
        case 'Z':
            session->only_failed = 1;
            break;
        case 'e':
            select_functions(session->selected, optarg, !has_filter);
            has_filter = 1;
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
        case PRETEND:
            session->pretended = read_version(optarg);
            break;
        case INJECT:
            read_injection(optarg);
            break;
        case 'h':
            print_and_exit(usage);
        case 'V':
            print_and_exit("cuload-trace " CULOAD_VERSION "\n");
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
