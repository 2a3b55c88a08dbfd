/* Which entry points the tests exercise. The loader looks a symbol up on its first call, so the
 * program is linked with --wrap=dlsym and notes each one found in the file $CULOAD_LOOKUPS.
 * The suite `coverage` reads that file, and so runs after the others. */
#include "gpu.h"
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__real_dlsym(void *library, const char *symbol);

void *__wrap_dlsym(void *library, const char *symbol) {
    void *address = __real_dlsym(library, symbol);
    const char *path = getenv("CULOAD_LOOKUPS");
    /* The loader also probes for cudbgGetAPI, which is no entry point and is never called. */
    if (address && path && fnmatch("cu[A-Z]*", symbol, 0) == 0) {
        FILE *lookups = fopen(path, "a");
        cr_assert_not_null(lookups, "cannot write %s", path);
        fprintf(lookups, "%s\n", symbol);
        fclose(lookups);
    }
    return address;
}

static int was_looked_up(const char *symbol) {
    const char *path = getenv("CULOAD_LOOKUPS");
    FILE *lookups = path ? fopen(path, "r") : NULL;
    int found = 0;
    if (lookups) {
        for (char line[128]; !found && fscanf(lookups, "%127s", line) == 1;)
            found = strcmp(line, symbol) == 0;
        fclose(lookups);
    }
    return found;
}

static void expect_looked_up(const char *const *symbols, size_t count) {
    for (size_t i = 0; i < count; i++)
        cr_expect(was_looked_up(symbols[i]), "no test called %s", symbols[i]);
}

/* The symbol that a name binds to at this major version and in this stream mode. */
#define SYMBOL(name) QUOTED(name)
#define QUOTED(symbol) #symbol
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* LWJGL's class CU100, in two parts. */
static const char *const without_vulkan[] = {
    SYMBOL(cuDeviceGetLuid),
    SYMBOL(cuStreamBeginCapture),
    SYMBOL(cuStreamEndCapture),
    SYMBOL(cuStreamIsCapturing),
    SYMBOL(cuLaunchHostFunc),
    SYMBOL(cuGraphCreate),
    SYMBOL(cuGraphAddKernelNode),
    SYMBOL(cuGraphKernelNodeGetParams),
    SYMBOL(cuGraphKernelNodeSetParams),
    SYMBOL(cuGraphAddMemcpyNode),
    SYMBOL(cuGraphMemcpyNodeGetParams),
    SYMBOL(cuGraphMemcpyNodeSetParams),
    SYMBOL(cuGraphAddMemsetNode),
    SYMBOL(cuGraphMemsetNodeGetParams),
    SYMBOL(cuGraphMemsetNodeSetParams),
    SYMBOL(cuGraphAddHostNode),
    SYMBOL(cuGraphHostNodeGetParams),
    SYMBOL(cuGraphHostNodeSetParams),
    SYMBOL(cuGraphAddChildGraphNode),
    SYMBOL(cuGraphChildGraphNodeGetGraph),
    SYMBOL(cuGraphAddEmptyNode),
    SYMBOL(cuGraphClone),
    SYMBOL(cuGraphNodeFindInClone),
    SYMBOL(cuGraphNodeGetType),
    SYMBOL(cuGraphGetNodes),
    SYMBOL(cuGraphGetRootNodes),
    SYMBOL(cuGraphGetEdges),
    SYMBOL(cuGraphNodeGetDependencies),
    SYMBOL(cuGraphNodeGetDependentNodes),
    SYMBOL(cuGraphAddDependencies),
    SYMBOL(cuGraphRemoveDependencies),
    SYMBOL(cuGraphDestroyNode),
    SYMBOL(cuGraphInstantiate),
    SYMBOL(cuGraphLaunch),
    SYMBOL(cuGraphExecDestroy),
    SYMBOL(cuGraphDestroy),
};
static const char *const with_vulkan[] = {
    SYMBOL(cuImportExternalMemory),
    SYMBOL(cuExternalMemoryGetMappedBuffer),
    SYMBOL(cuExternalMemoryGetMappedMipmappedArray),
    SYMBOL(cuDestroyExternalMemory),
    SYMBOL(cuImportExternalSemaphore),
    SYMBOL(cuSignalExternalSemaphoresAsync),
    SYMBOL(cuWaitExternalSemaphoresAsync),
    SYMBOL(cuDestroyExternalSemaphore),
};
_Static_assert(COUNT(without_vulkan) + COUNT(with_vulkan) == 44, "CU100 has 44 entry points");

Test(coverage, capture_and_graph_entry_points_of_cuda_10_were_called) {
    expect_looked_up(without_vulkan, COUNT(without_vulkan));
}

Test(coverage, external_entry_points_of_cuda_10_were_called) {
    if (!was_looked_up(with_vulkan[0])) lacking("the tests with Vulkan to have run");
    expect_looked_up(with_vulkan, COUNT(with_vulkan));
}
