/* cuload-info: says whether CUDA starts on this machine and, if not, why. */
#include "info.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "../cuda_version.h"

static const char help[] =
    "Usage: cuload-info [--json] [--missing] [--require VERSION]\n"
    "Shows which CUDA driver a program gets and, if CUDA does not start, why and what to do.\n"
    "Also shows NVRTC, nvJitLink and NVML, which never change the exit status.\n"
    "\n"
    "  --json             print the report as JSON\n"
    "  --missing          list the entry points that this driver lacks\n"
    "  --require VERSION  fail unless the driver supports this CUDA version, such as 12.4\n"
    "  --help             show this text\n"
    "  --version          show cuload's version\n"
    "\n"
    "Set CULOAD_DRIVER to a library's path to examine that one instead of searching.\n"
    "CULOAD_NVRTC, CULOAD_NVJITLINK and CULOAD_NVML do the same for the others.\n"
    "\n"
    "Exit status: 0 CUDA is ready; 1 it is not; 2 bad arguments or output error;\n"
    "3 CUDA works, but is older than --require.\n";

static _Noreturn void misused(const char *complaint) {
    fprintf(stderr, "cuload-info: %s\nTry cuload-info --help.\n", complaint);
    exit(EXIT_MISUSED);
}

static _Noreturn void flush_and_exit(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout)) exit(status);
    perror("cuload-info: cannot write the report");
    exit(EXIT_MISUSED);
}

static int required_version(const char *word) {
    int version = parse_cuda_version(word);
    if (!version) misused(text("--require takes a CUDA version such as 12.4, not '%s'", word));
    return version;
}

typedef struct {
    bool json, list_missing;
    int required;
} Options;

static Options read_options(int argc, char **argv) {
    enum { JSON = 256, MISSING, REQUIRE, VERSION };
    static const struct option known[] = {{"json", no_argument, NULL, JSON},
                                          {"missing", no_argument, NULL, MISSING},
                                          {"require", required_argument, NULL, REQUIRE},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, VERSION},
                                          {0}};
    Options options = {0};
    opterr = 0;
    while (optind < argc) {
        const char *word = argv[optind];
        switch (getopt_long(argc, argv, "+:h", known, NULL)) {
        case JSON:
            options.json = true;
            break;
        case MISSING:
            options.list_missing = true;
            break;
        case REQUIRE:
            options.required = required_version(optarg);
            break;
        case ':':
            misused("--require takes a CUDA version such as 12.4");
        case 'h':
            fputs(help, stdout);
            flush_and_exit(EXIT_READY);
        case VERSION:
            puts("cuload-info " CULOAD_VERSION);
            flush_and_exit(EXIT_READY);
        default:
            misused(text("unknown argument '%s'", word));
        }
    }
    return options;
}

int main(int argc, char **argv) {
    static Report report;
    Options options = read_options(argc, argv);
    report.required = options.required;

    disable_ptx_cache();
    inspect_libraries(&report); /* first, since it forks and the driver starts threads */
    inspect_search(&report);
    if (report.load_status == CUDA_SUCCESS) {
        inspect_driver(&report);
        inspect_ptx(&report);
    }
    inspect_system(&report); /* last, since cuInit may load the module and make the device files */
    find_mismatches(&report);
    report.problem = diagnose(&report);
    if (options.json)
        print_json(&report, options.list_missing);
    else
        print_text(&report, options.list_missing);

    if (!report.problem.kind) flush_and_exit(EXIT_READY);
    flush_and_exit(same(report.problem.kind, "driver_too_old") ? EXIT_TOO_OLD : EXIT_NOT_READY);
}
