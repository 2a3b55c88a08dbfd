/* A program of ten calls, to be measured and never run. */

#include "cuload_nvjitlink.h"

int main(int argc, char **argv) {
    nvJitLinkHandle linker = NULL;
    unsigned version = 0;
    size_t size = 0;
    return nvJitLinkVersion(&version, &version) ||
           nvJitLinkCreate(&linker, (unsigned)argc, (const char **)argv) ||
           nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, argv[1], 1, argv[2]) ||
           nvJitLinkAddFile(linker, NVJITLINK_INPUT_CUBIN, argv[2]) || nvJitLinkComplete(linker) ||
           nvJitLinkGetErrorLogSize(linker, &size) || nvJitLinkGetErrorLog(linker, argv[3]) ||
           nvJitLinkGetLinkedCubinSize(linker, &size) || nvJitLinkGetLinkedCubin(linker, argv[3]) ||
           nvJitLinkDestroy(&linker);
}
