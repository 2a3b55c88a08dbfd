/* The graphs of late_driver.c. An executable one is a clone, and runs its nodes in the order they
 * were added. An update pairs nodes as NVIDIA's driver does. */
#include "late_driver.h"

#include <string.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc, misc-no-recursion): graphs nest, and are never freed. */

enum { MOST_NODES = 16 };

struct CUgraphNode_st {
    work work;
    CUgraph graph, child;
    CUgraphNode original;
    size_t dependencies[MOST_NODES], dependency_count, dependent_count;
    size_t sink_since;
    CUDA_BATCH_MEM_OP_NODE_PARAMS operations;
};
struct CUgraph_st {
    size_t count;
    struct CUgraphNode_st nodes[MOST_NODES];
};

CUgraph capture;
int capture_failed;
static size_t now;

static CUgraphNode add(CUgraph graph, const CUgraphNode *after, size_t count, work one) {
    if (graph->count >= MOST_NODES) abort();
    CUgraphNode node = &graph->nodes[graph->count++];
    *node = (struct CUgraphNode_st){.work = one, .graph = graph, .sink_since = ++now};
    for (size_t i = 0; i < count; i++) {
        node->dependencies[node->dependency_count++] = after[i] - graph->nodes;
        after[i]->dependent_count++;
    }
    return node;
}

/* What the capture's next node will depend on, or NULL. */
static CUgraphNode last_captured(void) {
    return capture->count ? &capture->nodes[capture->count - 1] : NULL;
}

void add_captured(work one) {
    CUgraphNode last = last_captured();
    add(capture, &last, last ? 1 : 0, one);
}

static CUgraph clone(CUgraph graph) {
    CUgraph copy = calloc(1, sizeof *copy);
    if (graph) *copy = *graph;
    for (size_t i = 0; graph && i < graph->count; i++) {
        copy->nodes[i].graph = copy;
        copy->nodes[i].original = &graph->nodes[i];
        if (graph->nodes[i].child) copy->nodes[i].child = clone(graph->nodes[i].child);
    }
    return copy;
}

static CUgraphNode counterpart(CUgraph graph, CUgraphNode original) {
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->original == original) return node;
        CUgraphNode inner = node->child ? counterpart(node->child, original) : NULL;
        if (inner) return inner;
    }
    return NULL;
}

static void launch(CUgraph graph) {
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->child) launch(node->child);
        submit(node->work);
    }
}

static CUgraphNode sink_after(CUgraph graph, CUgraphNode before) {
    CUgraphNode next = NULL;
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->dependent_count || (before && node->sink_since <= before->sink_since)) continue;
        if (!next || node->sink_since < next->sink_since) next = node;
    }
    return next;
}

static void update(CUgraph ours, CUgraph theirs);

static void update_node(CUgraphNode ours, CUgraphNode theirs) {
    ours->work = theirs->work;
    if (ours->child) update(ours->child, theirs->child);
    for (size_t i = 0; i < ours->dependency_count; i++)
        update_node(&ours->graph->nodes[ours->dependencies[i]],
                    &theirs->graph->nodes[theirs->dependencies[i]]);
}

static void update(CUgraph ours, CUgraph theirs) {
    CUgraphNode one = NULL, other = NULL;
    while ((one = sink_after(ours, one)) && (other = sink_after(theirs, other)))
        update_node(one, other);
}

/* Only of a node's last edge. */
CUresult cuGraphRemoveDependencies(CUgraph hGraph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edgeData, size_t numDependencies) {
    (*to)->dependency_count--;
    (*from)->dependent_count--;
    (*from)->sink_since = ++now;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    *phGraph = capture;
    capture = NULL;
    return capture_failed ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

#undef cuStreamGetCaptureInfo_v2
CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **last, size_t *count) {
    static CUgraphNode node;
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (graph) *graph = capture;
    if (!last) return CUDA_SUCCESS;
    node = last_captured();
    *count = node ? 1 : 0;
    *last = &node;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    *numNodes = hGraph->count;
    for (size_t i = 0; nodes && i < hGraph->count; i++)
        nodes[i] = &hGraph->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies(CUgraphNode hNode, CUgraphNode *dependencies,
                                    CUgraphEdgeData *edgeData, size_t *numDependencies) {
    *numDependencies = hNode->dependency_count;
    for (size_t i = 0; dependencies && i < hNode->dependency_count; i++)
        dependencies[i] = &hNode->graph->nodes[hNode->dependencies[i]];
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph hGraph, CUgraphNode *from, CUgraphNode *to,
                         CUgraphEdgeData *edgeData, size_t *numEdges) {
    *numEdges = 0;
    for (CUgraphNode node = hGraph->nodes; node < hGraph->nodes + hGraph->count; node++) {
        for (size_t i = node->dependency_count; i > 0; i--, ++*numEdges) {
            if (!from) continue;
            from[*numEdges] = &hGraph->nodes[node->dependencies[i - 1]];
            to[*numEdges] = node;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddBatchMemOpNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                                  const CUgraphNode *dependencies, size_t numDependencies,
                                  const CUDA_BATCH_MEM_OP_NODE_PARAMS *nodeParams) {
    size_t size = nodeParams->count * sizeof *nodeParams->paramArray;
    CUgraphNode node = *phGraphNode = add(hGraph, dependencies, numDependencies, (work){0});
    node->operations = *nodeParams;
    node->operations.paramArray = memcpy(malloc(size), nodeParams->paramArray, size);
    return CUDA_SUCCESS;
}

/* clang-format off */
CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
    SUCCEEDS(capture_failed = 0; capture = clone(NULL))
CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *status)
    SUCCEEDS(*status = capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE)
CUresult cuGraphCreate(CUgraph *made, unsigned flags) SUCCEEDS(*made = clone(NULL))
CUresult cuGraphClone(CUgraph *made, CUgraph graph) SUCCEEDS(*made = clone(graph))
CUresult cuGraphDestroy(CUgraph graph) SUCCEEDS()
CUresult cuGraphDestroyNode(CUgraphNode node) SUCCEEDS(node->work = (work){0})
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
    SUCCEEDS(*type = node->child ? CU_GRAPH_NODE_TYPE_GRAPH : CU_GRAPH_NODE_TYPE_MEMCPY)
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) SUCCEEDS(*child = node->child)
CUresult cuGraphAddChildGraphNode(CUgraphNode *made, CUgraph graph, const CUgraphNode *after,
                                  size_t count, CUgraph child)
    SUCCEEDS(*made = add(graph, after, count, (work){0}); (*made)->child = clone(child))
CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
    SUCCEEDS(node->child = clone(params->graph.graph))
CUresult cuGraphAddHostNode(CUgraphNode *made, CUgraph graph, const CUgraphNode *after, size_t count,
                            const CUDA_HOST_NODE_PARAMS *params)
    SUCCEEDS(*made = add(graph, after, count, (work){.function = params->fn, .data = params->userData}))
CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *params)
    SUCCEEDS(params->fn = node->work.function; params->userData = node->work.data)
CUresult cuGraphAddMemcpyNode(CUgraphNode *made, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext ctx)
    SUCCEEDS(*made = add(graph, after, count, (work){.copy = *copy}))
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *copy) SUCCEEDS(*copy = node->work.copy)
CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy) SUCCEEDS(node->work.copy = *copy)
CUresult cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS *params)
    SUCCEEDS(*params = node->operations)
CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long flags)
    SUCCEEDS(*made = (CUgraphExec)clone(graph))
CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *copy,
                                        CUcontext ctx)
    SUCCEEDS(counterpart((CUgraph)exec, node)->work.copy = *copy)
CUresult cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_HOST_NODE_PARAMS *params)
    SUCCEEDS(counterpart((CUgraph)exec, node)->work = (work){.function = params->fn, .data = params->userData})
CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child)
    SUCCEEDS(update(counterpart((CUgraph)exec, node)->child, child))
CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info)
    SUCCEEDS(update((CUgraph)exec, graph))
CUresult cuGraphLaunch(CUgraphExec exec, CUstream hStream) SUCCEEDS(launch((CUgraph)exec))
CUresult cuGraphExecDestroy(CUgraphExec exec) SUCCEEDS()

/* NOLINTEND(clang-analyzer-unix.Malloc, misc-no-recursion) */
