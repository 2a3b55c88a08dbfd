/* Whether the driver can compile PTX. Only a trial proves it, but a trial takes a context, and so
 * memory on a GPU that others may be using. It is made only where there is a reason for doubt. */
#define _GNU_SOURCE
#include "info.h"

#include <stdlib.h>
#include <string.h>

#ifdef __linux__
#  include <dlfcn.h>
#  include <link.h>

/* Asks as the driver will: by bare name, after the loader has opened the driver's companions. */
Library find_compiler(void) {
    struct link_map *map;
    void *compiler = dlopen(PTX_COMPILER, RTLD_NOW);
    if (!compiler || dlinfo(compiler, RTLD_DI_LINKMAP, &map) != 0) return (Library){0};
    return describe_library(map->l_name);
}
#else
Library find_compiler(void) {
    return (Library){0};
}
#endif

static const char *disabling_variable(void) {
    static const char *const names[] = {"CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value && strcmp(value, "0") != 0) return names[i];
    }
    return NULL;
}

static void try_ptx(Ptx *ptx, const Device *first) {
    int architecture = first->major < 5 ? 30 : 50; /* PTX must not be newer than the device */
    const char *source = text(".version 6.3\n.target sm_%d\n.address_size 64\n"
                              ".visible .entry nothing() { ret; }\n",
                              architecture);
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    ptx->tried = true;
    ptx->status = cuDeviceGet(&device, 0);
    if (!ptx->status) ptx->status = cuDevicePrimaryCtxRetain(&context, device);
    if (ptx->status) return;
    ptx->had_context = true;
    ptx->status = cuCtxSetCurrent(context);
    if (!ptx->status) ptx->status = cuModuleLoadData(&module, source);
    if (!ptx->status) ptx->status = cuModuleGetFunction(&kernel, module, "nothing");
    cuDevicePrimaryCtxRelease(device);
}

/* A kernel from the driver's cache would load without any compiler. */
void disable_ptx_cache(void) {
    static char setting[] = "CUDA_CACHE_DISABLE=1";
    putenv(setting);
}

void inspect_ptx(Report *report) {
    Ptx *ptx = &report->ptx;
    ptx->disabled_by = disabling_variable();
    bool in_doubt = ptx->disabled_by || !same(ptx->compiler.release, report->driver.release);
    if (in_doubt && report->devices.count > 0) try_ptx(ptx, &report->devices.items[0]);
}
