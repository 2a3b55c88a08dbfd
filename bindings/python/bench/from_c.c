/* The calls of cases.py as C makes them, which is the driver's own time. */

#include <cuload.h>
#include <string.h>
#include <time.h>

/* In the order of make_world in world.py. */
typedef struct {
    CUcontext context;
    CUstream stream;
    CUevent event, other_event;
    CUdeviceptr pointer;
    CUmodule module;
    CUfunction three, four, sixteen, arrays;
    CUgraph graph, other_graph;
    CUgraphNode node, kernel_node;
    CUgraphExec executable, uploading;
    void *pageable, *pinned;
} world;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#define CASE(label, call)                                                                          \
    if (strcmp(name, label) == 0) {                                                                \
        int failed = 0;                                                                            \
        double start = now();                                                                      \
        for (int i = 0; i < count; i++)                                                            \
            failed |= (call) != CUDA_SUCCESS;                                                      \
        return failed ? -1 : now() - start;                                                        \
    }
#define CALL(function, ...) CASE(#function, function(__VA_ARGS__))

/* Seconds for `count` calls, or -1 if they fail. A real copy is of `copied` bytes. */
double time_calls(const char *name, const world *w, int copied, int count) {
    int number, n = 1;
    unsigned flags;
    size_t size;
    float scale = 2;
    char bytes[256] = {0};
    CUuuid uuid;
    CUcontext context;
    CUdeviceptr base, pointer = w->pointer;
    CUgraphNode nodes[8];
    CUtensorMap map;
    CUDA_MEMSET_NODE_PARAMS fill = {pointer, .value = 1, .elementSize = 4, .width = 16,
                                    .height = 1},
                            got;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&flags, &base, &size}, *arguments[16];
    cuuint64_t sizes[] = {64, 64}, strides[] = {256};
    cuuint32_t box[] = {8, 8}, steps[] = {1, 1};
    void *in_turn[] = {&pointer, &scale, &n};
    for (int i = 0; i < 16; i++)
        arguments[i] = in_turn[i % 3];
    void *addresses[] = {&pointer, &pointer, &pointer};
    CUevent event;
    CUfunction function;
    CUgraph graph;
    CUgraphExecUpdateResultInfo update;
    CUstreamCaptureStatus capture;
    CUDA_KERNEL_NODE_PARAMS launch = {w->four, 1, 1, 1, 1, 1, 1, .kernelParams = arguments}, read;
    CUDA_KERNEL_NODE_PARAMS changed = {w->arrays, 1, 1, 1, 1, 1, 1, .kernelParams = addresses};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = w->stream};
    CUDA_MEMCPY2D no_rows = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                             .srcDevice = pointer,
                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = pointer};

    CALL(cuDriverGetVersion, &number)
    CALL(cuDeviceGetAttribute, &number, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)
    CALL(cuDeviceGetName, bytes, sizeof bytes, 0)
    CALL(cuCtxGetCurrent, &context)
    CALL(cuCtxSetCurrent, w->context)
    CALL(cuStreamGetFlags, w->stream, &flags)
    CALL(cuStreamQuery, w->stream)
    CALL(cuEventQuery, w->event)
    CALL(cuFuncGetAttribute, &number, CU_FUNC_ATTRIBUTE_NUM_REGS, w->three)
    CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &number, w->three, 256, 0)
    CALL(cuMemGetAddressRange, &base, &size, pointer)
    CALL(cuPointerGetAttribute, &flags, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer)
    CALL(cuDeviceGetUuid, &uuid, 0)
    CALL(cuGraphMemsetNodeGetParams, w->node, &got)
    CALL(cuGraphMemsetNodeSetParams, w->node, &fill)
    CALL(cuPointerGetAttributes, 3, asked, answers, pointer)
    CASE("cuGraphGetNodes",
         cuGraphGetNodes(w->graph, NULL, &size) | cuGraphGetNodes(w->graph, nodes, &size))
    CALL(cuTensorMapEncodeTiled, &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)pointer, sizes,
         strides, box, steps, 0, 0, 0, 0)
    CALL(cuMemcpyHtoD, pointer, bytes, 0)
    CALL(cuMemcpyDtoHAsync, bytes, pointer, 0, w->stream)
    CALL(cuCtxGetFlags, &flags)
    CALL(cuEventRecord, w->other_event, w->stream)
    CALL(cuStreamWaitEvent, w->stream, w->event, 0)
    CALL(cuStreamGetCaptureInfo, w->stream, &capture, NULL, &graph, NULL, NULL, NULL)
    CALL(cuModuleGetFunction, &function, w->module, "three")
    CALL(cuMemcpy2DAsync, &no_rows, w->stream)
    CASE("An event, made and destroyed",
         cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) || cuEventDestroy(event))
    CASE("A failing call, caught", cuDeviceGet(&number, 99) == CUDA_SUCCESS)
    CASE("A failing call, beside the peer's unchecked", cuDeviceGet(&number, 99) == CUDA_SUCCESS)
    CASE("A graph, made with a kernel node and destroyed",
         cuGraphCreate(&graph, 0) || cuGraphAddKernelNode(nodes, graph, NULL, 0, &launch) ||
             cuGraphDestroy(graph))
    CASE("cuGraphExecKernelNodeSetParams, new arguments",
         cuGraphExecKernelNodeSetParams(w->executable, w->kernel_node, &launch))
    CALL(cuGraphExecKernelNodeSetParams, w->executable, w->kernel_node, &launch)
    CALL(cuGraphKernelNodeGetParams, w->kernel_node, &read)
    CALL(cuLaunchKernelEx, &config, w->three, arguments, NULL)
    CALL(cuMemsetD32Async, pointer, 0, 16, w->stream)
    CALL(cuGraphLaunch, w->executable, w->stream)
    CASE("cuGraphLaunch, holding a buffer", cuGraphLaunch(w->uploading, w->stream))
    CASE("from its own graph", cuGraphExecUpdate(w->executable, w->graph, &update))
    CASE("after a node has changed", cuGraphKernelNodeSetParams(w->kernel_node, &changed) ||
                                         cuGraphExecUpdate(w->executable, w->graph, &update))
    CASE("from each of two graphs", cuGraphExecUpdate(w->executable, w->other_graph, &update) ||
                                        cuGraphExecUpdate(w->executable, w->graph, &update))
    CASE("arrays on 0", cuLaunchKernel(w->arrays, 1, 1, 1, 1, 1, 1, 0, NULL, addresses, NULL))
    CASE("arrays on stream",
         cuLaunchKernel(w->arrays, 1, 1, 1, 1, 1, 1, 0, w->stream, addresses, NULL))
    CASE("cuMemcpyDtoHAsync, pinned NumPy, legacy stream",
         cuMemcpyDtoHAsync(w->pinned, pointer, copied, NULL))
    CASE("cuMemcpyHtoD, NumPy", cuMemcpyHtoD(pointer, w->pageable, copied))
    CASE("cuMemcpyDtoH, NumPy", cuMemcpyDtoH(w->pageable, pointer, copied))
    CASE("cuMemcpyHtoDAsync, NumPy", cuMemcpyHtoDAsync(pointer, w->pageable, copied, w->stream))
    CASE("cuMemcpyDtoHAsync, pinned NumPy",
         cuMemcpyDtoHAsync(w->pinned, pointer, copied, w->stream))
    CASE("Launch with 3 arguments",
         cuLaunchKernel(w->three, 1, 1, 1, 1, 1, 1, 0, w->stream, arguments, NULL))
    CASE("Launch with 16 arguments",
         cuLaunchKernel(w->sixteen, 1, 1, 1, 1, 1, 1, 0, w->stream, arguments, NULL))
    return -1;
}
