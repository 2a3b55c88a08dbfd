/* cuload-info: says whether CUDA starts on this machine and, if not, why. */
#include "info.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { READY, NOT_READY, MISUSED, TOO_OLD };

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

static int misused(const char *complaint) {
    fprintf(stderr, "cuload-info: %s\nTry cuload-info --help.\n", complaint);
    return MISUSED;
}

/* "12.4", "12" or "12.4.1" as the driver numbers it, without the update; 0 for anything else. */
static int parse_version(const char *word) {
    int parts[3] = {0};
    for (int i = 0; i < 3 && isdigit((unsigned char)*word); i++) {
        char *end;
        long part = strtol(word, &end, 10);
        if (part > 99) return 0;
        parts[i] = (int)part;
        if (*end != '.') return *end ? 0 : parts[0] * 1000 + parts[1] * 10;
        word = end + 1;
    }
    return 0;
}

static int flushed(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    perror("cuload-info: cannot write the report");
    return MISUSED;
}

int main(int argc, char **argv) {
    static Report report;
    bool json = false, missing = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (strcmp(word, "--json") == 0) {
            json = true;
        } else if (strcmp(word, "--missing") == 0) {
            missing = true;
        } else if (strcmp(word, "--require") == 0 || strncmp(word, "--require=", 10) == 0) {
            const char *value = word[9] ? word + 10 : ++i < argc ? argv[i] : "";
            report.required = parse_version(value);
            if (!report.required)
                return misused(
                    text("--require takes a CUDA version such as 12.4, not '%s'", value));
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            fputs(help, stdout);
            return flushed(READY);
        } else if (strcmp(word, "--version") == 0) {
            puts("cuload-info " CULOAD_VERSION);
            return flushed(READY);
        } else {
            return misused(text("unknown argument '%s'", word));
        }
    }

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
    (json ? print_json : print_text)(&report, missing);

    if (!report.problem.kind) return flushed(READY);
    return flushed(strcmp(report.problem.kind, "driver_too_old") == 0 ? TOO_OLD : NOT_READY);
}
