#define _GNU_SOURCE
#include "../calls.h"
#include "cuload_nvrtc.h"
#include "objects.h"

#include <stdio.h>

#define PTX ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n"

/* With one member, which is no object file. */
#define ARCHIVE "!<arch>\na/              0           0     0     644     8         `\nnothing\n"

static char cubin[1 << 16], lto_ir[1 << 16];
static size_t cubin_size, lto_ir_size;

nvJitLinkHandle fresh, for_cubin, for_ptx, failed;
char ptx_file[32];

void *scratch(void) {
    static char room[1 << 20];
    return room;
}

/* With the first `count` options. */
static nvJitLinkHandle new_link(uint32_t count) {
    const char *options[] = {"-arch=sm_80", "-verbose", "-lto", "-ptx"};
    nvJitLinkHandle link = (nvJitLinkHandle)scratch();
    if (nvJitLinkCreate(&link, count, options) != NVJITLINK_SUCCESS) abort();
    return link;
}

Input input_of(nvJitLinkInputType type) {
    if (type == NVJITLINK_INPUT_CUBIN && cubin_size) return (Input){cubin, cubin_size};
    if (type == NVJITLINK_INPUT_LTOIR && lto_ir_size) return (Input){lto_ir, lto_ir_size};
    if (type == NVJITLINK_INPUT_LIBRARY) return (Input){ARCHIVE, sizeof ARCHIVE - 1};
    return (Input){PTX, sizeof PTX};
}

static void complete(nvJitLinkHandle link, nvJitLinkInputType type, Input input) {
    if (nvJitLinkAddData(link, type, input.data, input.size, "k") == NVJITLINK_SUCCESS)
        nvJitLinkComplete(link);
}

/* Only a link of LTO-IR gives PTX, and only NVRTC 12 or later makes that. */
static void compile_lto_ir(void) {
    const char *options[] = {"-arch=sm_80", "-dlto"};
    nvrtcProgram program = NULL;
    nvrtcCreateProgram(&program, "__global__ void k() {}", "k.cu", 0, NULL, NULL);
    nvrtcCompileProgram(program, 2, options);
    nvrtcGetLTOIRSize(program, &lto_ir_size);
    nvrtcGetLTOIR(program, lto_ir);
}

static void prepare(void) {
    static FILE *file; /* It goes with the process. */
    file = tmpfile();
    if (!file || fputs(PTX, file) < 0 || fflush(file) != 0) abort();
    (void)snprintf(ptx_file, sizeof ptx_file, "/proc/self/fd/%d", fileno(file));
    if (!dry) compile_lto_ir();
    fresh = new_link(1);
    for_cubin = new_link(2);
    for_ptx = new_link(4);
    failed = new_link(1);
    complete(for_cubin, NVJITLINK_INPUT_PTX, input_of(NVJITLINK_INPUT_PTX));
    complete(for_ptx, NVJITLINK_INPUT_LTOIR, input_of(NVJITLINK_INPUT_LTOIR));
    complete(failed, NVJITLINK_INPUT_PTX, (Input){PTX "?", sizeof(PTX "?")});
    nvJitLinkGetLinkedCubinSize(for_cubin, &cubin_size);
    nvJitLinkGetLinkedCubin(for_cubin, cubin);
}

const Subject subject = {
    .name = "nvjitlink", .version = cuload_nvjitlink_version, .prepare = prepare};
