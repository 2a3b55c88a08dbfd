/* The fake driver's graphs, and the callbacks that they and streams make. */

#include "fake_parts.h"

size_t fake_nodes;    /* in every graph */
CUgraph fake_capture; /* into which every stream is being captured */

/* Graphs */

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    if (nodes && *count == 0) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count && i < fake_nodes; i++)
        nodes[i] = (CUgraphNode)(i + 1);
    *count = fake_nodes;
    return fake_result;
}

static CUDA_HOST_NODE_PARAMS host_node;

CUresult cuGraphAddNode_v2(CUgraphNode *made, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *node) {
    static CUgraph bodies[] = {(CUgraph)0xB0, (CUgraph)0xB1};
    see((const void *)after, count * sizeof(CUgraphNode));
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) return cuMemcpy3D_v2(&node->memcpy.copyParams);
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return cuLaunchKernel(node->kernel.func, 1, 1, 1, 1, 1, 1, 0, NULL,
                              node->kernel.kernelParams, node->kernel.extra);
    if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        if (node->conditional.size > 2) return CUDA_ERROR_INVALID_VALUE;
        node->conditional.phGraph_out = bodies;
    }
    return fake_result;
}

MAKES(cuGraphAddHostNode, CUgraphNode, 0x70, CUgraph graph, const CUgraphNode *after, size_t count,
      const CUDA_HOST_NODE_PARAMS *parameters)

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *parameters) {
    host_node = *parameters;
    return fake_result;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *parameters) {
    *parameters = (CUDA_KERNEL_NODE_PARAMS_v2){0};
    return fake_result;
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *parameters) {
    *parameters = host_node;
    return fake_result;
}

/* Callbacks */

static void *run(void *node) {
    const CUDA_HOST_NODE_PARAMS *host = node;
    if (host->fn) host->fn(host->userData);
    return NULL;
}

static CUresult run_on_a_thread(CUDA_HOST_NODE_PARAMS *node) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, node) != 0) return CUDA_ERROR_OPERATING_SYSTEM;
    pthread_join(thread, NULL);
    return fake_result;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **after, size_t *count) {
    *status = fake_capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = fake_capture;
    return fake_result;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **after,
                                   const CUgraphEdgeData **edges, size_t *count) {
    if (count) *count = 0;
    return cuStreamGetCaptureInfo_v2(stream, status, id, graph, after, count);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    CUgraph graph;
    return cuStreamGetCaptureInfo_v2(stream, status, NULL, &graph, NULL, NULL);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    if (fake_result) return fake_result;
    host_node = (CUDA_HOST_NODE_PARAMS){function, data};
    return fake_capture ? CUDA_SUCCESS : run_on_a_thread(&host_node);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                             unsigned flags) {
    if (!fake_result) callback(stream, CUDA_ERROR_LAUNCH_FAILED, data);
    return fake_result;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    return host_node.fn ? run_on_a_thread(&host_node) : fake_result;
}

/* All graphs are one, which has every user object. */
static CUDA_HOST_NODE_PARAMS user_objects[4096];
static size_t retained;

CUresult cuUserObjectCreate(CUuserObject *made, void *data, CUhostFn destroy, unsigned count,
                            unsigned flags) {
    if (retained == sizeof user_objects / sizeof *user_objects) return CUDA_ERROR_OUT_OF_MEMORY;
    *made = (CUuserObject)&user_objects[retained];
    if (!fake_result) user_objects[retained++] = (CUDA_HOST_NODE_PARAMS){destroy, data};
    return fake_result;
}

CUresult cuGraphDestroy(CUgraph graph) {
    while (retained)
        run_on_a_thread(&user_objects[--retained]);
    return fake_result;
}

static void *run_for_ever(void *node) {
    while (run(node) == NULL)
        usleep(100);
    return NULL;
}

/* As a graph does that is launched many times and never waited for. */
void fake_keep_calling(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_for_ever, &host_node);
}
