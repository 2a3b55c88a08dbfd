#define _GNU_SOURCE
#include "../calls.h"
#include "objects.h"

#include <unistd.h>

nvrtcProgram fresh, for_cubin, for_lto, for_optix;

void *scratch(void) {
    static char room[1 << 20];
    return room;
}

int go_on(void *payload, void *reserved) {
    (void)payload, (void)reserved;
    return 0;
}

static nvrtcProgram new_program(const char *option) {
    nvrtcProgram program = (nvrtcProgram)scratch();
    if (nvrtcCreateProgram(&program, SOURCE, "k.cu", 0, NULL, NULL) != NVRTC_SUCCESS) abort();
    if (nvrtcAddNameExpression(program, "k") != NVRTC_SUCCESS) abort();
    /* The oldest releases refuse some options, which leaves a program with a log. */
    if (option) nvrtcCompileProgram(program, 1, &option);
    return program;
}

static char folder[] = "/tmp/sweep-XXXXXX";

static void remove_folder(void) {
    nvrtcRemoveBundledHeaders("headers", NULL);
    rmdir(folder);
}

static void prepare(void) {
    /* One function empties a folder, and could take NULL for the current one. */
    if (!mkdtemp(folder) || chdir(folder) != 0 || atexit(remove_folder) != 0) abort();
    fresh = new_program(NULL);
    for_cubin = new_program("-arch=sm_80");
    for_lto = new_program("-dlto");
    for_optix = new_program("--optix-ir");
}

const Subject subject = {.name = "nvrtc", .version = cuload_nvrtc_version, .prepare = prepare};
