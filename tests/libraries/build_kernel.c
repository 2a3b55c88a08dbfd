/* Compiles a kernel and the function that it calls apart, and links them. It knows nothing of
 * cuload, and builds under NVIDIA's headers too. With "lto" the parts are LTO-IR, and else PTX. */
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) must((int)(call), #call)

static void must(int status, const char *call) {
    if (status) exit(fprintf(stderr, "%s gave %d\n", call, status) != 0);
}

static void add(nvJitLinkHandle linker, const char *source, int lto) {
    const char *options[] = {"-arch=compute_80", "-rdc=true", "-dlto"};
    nvrtcProgram program;
    size_t size = 0;
    MUST(nvrtcCreateProgram(&program, source, "part.cu", 0, NULL, NULL));
    MUST(nvrtcCompileProgram(program, 2 + lto, options));
    MUST(lto ? nvrtcGetLTOIRSize(program, &size) : nvrtcGetPTXSize(program, &size));
    char *code = malloc(size);
    MUST(lto ? nvrtcGetLTOIR(program, code) : nvrtcGetPTX(program, code));
    MUST(nvJitLinkAddData(linker, lto ? NVJITLINK_INPUT_LTOIR : NVJITLINK_INPUT_PTX, code, size,
                          "part"));
    MUST(nvrtcDestroyProgram(&program));
    free(code);
}

int main(int argc, char **argv) {
    const char *options[] = {"-arch=sm_80", "-lto"};
    int lto = argc > 2 && strcmp(argv[2], "lto") == 0, major = 0, minor = 0;
    nvJitLinkHandle linker;
    size_t size = 0;
    MUST(nvrtcVersion(&major, &minor));
    MUST(nvJitLinkCreate(&linker, 1 + (unsigned)lto, options));
    add(linker, "__device__ int twice(int x) { return 2 * x; }", lto);
    add(linker, "__device__ int twice(int); __global__ void apply(int *x) { *x = twice(*x); }",
        lto);
    MUST(nvJitLinkComplete(linker));
    MUST(nvJitLinkGetLinkedCubinSize(linker, &size));
    char *cubin = malloc(size);
    MUST(nvJitLinkGetLinkedCubin(linker, cubin));
    MUST(nvJitLinkDestroy(&linker));

    FILE *file = fopen(argv[1], "wb");
    MUST(!file || fwrite(cubin, 1, size, file) != size || fclose(file));
    free(cubin);
    printf("%d.%d\n", major, minor);
    return 0;
}
