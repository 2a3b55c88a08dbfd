/* Captures a copy, a kernel and a copy back into a graph, launches it and verifies the numbers. */
#include "example.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#  define MODE "per-thread"
#else
#  define MODE "legacy"
#endif

enum { COUNT = 256, BYTES = COUNT * sizeof(unsigned) };

int main(void) {
    CUdevice device;
    if (!open_gpu(&device)) return EXIT_SUCCESS;

    CUfunction square = load_square();
    unsigned *values;
    CUdeviceptr on_device;
    CUstream stream;
    CHECK(cuMemAllocHost((void **)&values, BYTES));
    CHECK(cuMemAlloc(&on_device, BYTES));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    CUgraph graph;
    void *arguments[] = {&on_device};
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemcpyHtoDAsync(on_device, values, BYTES, stream));
    CHECK(cuLaunchKernel(square, 1, 1, 1, COUNT, 1, 1, 0, stream, arguments, NULL));
    CHECK(cuMemcpyDtoHAsync(values, on_device, BYTES, stream));
    CHECK(cuStreamEndCapture(stream, &graph));

    /* Capture ran nothing: the graph reads its input when it is launched. */
    for (unsigned i = 0; i < COUNT; i++)
        values[i] = i;
    CUgraphExec executable;
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuStreamSynchronize(stream));
    verify_squares(values, COUNT);

    char name[256];
    CHECK(cuDeviceGetName(name, sizeof name, device));
    printf("Verified %d squares, up to %u, from a captured graph on %s (" MODE " stream mode)\n",
           COUNT, values[COUNT - 1], name);

    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuStreamDestroy(stream));
    CHECK(cuMemFree(on_device));
    CHECK(cuMemFreeHost(values));
    CHECK(cuDevicePrimaryCtxRelease(device));
    return EXIT_SUCCESS;
}
