/* Graphs. Each is a chain: its nodes run in the order in which they were added. */

#include "simulator.h"

enum { MOST = 64 };

typedef struct node {
    work job;
    graph *child;
    CUgraphNode parent, dependent;
    const struct node *original; /* of a node in a clone or an executable graph */
    CUDA_MEMCPY3D copy;
    void *pointers[3];
} node;

struct graph {
    node *nodes[MOST];
    user_object *objects[MOST];
    int count, object_count;
    CUevent last_launch;
};

graph *new_graph(void) {
    return make(GRAPH, sizeof(graph));
}

CUgraphNode add_node(graph *to, CUgraphNode parent, work job) {
    if (to->count == MOST) crash("too many nodes");
    node *added = to->nodes[to->count++] = make(NODE, sizeof(node));
    *added = (node){.job = job, .parent = parent};
    if (parent) ((node *)parent)->dependent = (CUgraphNode)added;
    return (CUgraphNode)added;
}

static void retain(graph *in, user_object *object) {
    if (in->object_count == MOST) crash("too many user objects");
    object->references++;
    in->objects[in->object_count++] = object;
}

static graph *copy_of(kind what, const graph *from) {
    graph *copy = make(what, sizeof(graph));
    for (int i = 0; i < from->count; i++) {
        CUgraphNode parent = i ? (CUgraphNode)copy->nodes[i - 1] : NULL;
        node *added = (node *)add_node(copy, parent, from->nodes[i]->job);
        added->copy = from->nodes[i]->copy;
        added->original = from->nodes[i];
        if (from->nodes[i]->child) added->child = copy_of(GRAPH, from->nodes[i]->child);
    }
    for (int i = 0; i < from->object_count; i++)
        retain(copy, from->objects[i]);
    return copy;
}

static void destroy(kind what, graph *doomed) {
    for (int i = 0; i < doomed->count; i++) {
        if (doomed->nodes[i]->child) destroy(GRAPH, doomed->nodes[i]->child);
        unmake(NODE, doomed->nodes[i]);
    }
    for (int i = 0; i < doomed->object_count; i++)
        release_later(doomed->objects[i]);
    unmake(what, doomed);
}

static node *counterpart_in(const graph *copy, CUgraphNode original) {
    for (int i = 0; i < copy->count; i++)
        if (copy->nodes[i]->original == checked(NODE, original)) return copy->nodes[i];
    return NULL;
}

CUresult cuGraphCreate(CUgraph *made, unsigned flags) {
    ENTER;
    *made = (CUgraph)new_graph();
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *made, CUgraph from) {
    ENTER;
    *made = (CUgraph)copy_of(GRAPH, checked(GRAPH, from));
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode original, CUgraph clone) {
    ENTER;
    *found = (CUgraphNode)counterpart_in(checked(GRAPH, clone), original);
    return *found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphDestroy(CUgraph doomed) {
    ENTER;
    destroy(GRAPH, checked(GRAPH, doomed));
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
    ENTER;
    const graph *asked = checked(GRAPH, handle);
    if (nodes) memcpy((void *)nodes, (const void *)asked->nodes, *count * sizeof(CUgraphNode));
    *count = asked->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies(CUgraphNode handle, CUgraphNode *nodes, size_t *count) {
    ENTER;
    const node *asked = checked(NODE, handle);
    if (nodes) nodes[0] = asked->parent;
    *count = asked->parent ? 1 : 0;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode handle, CUgraphNode *nodes, size_t *count) {
    ENTER;
    const node *asked = checked(NODE, handle);
    if (nodes) nodes[0] = asked->dependent;
    *count = asked->dependent ? 1 : 0;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *made, void *data, CUhostFn ending, unsigned count,
                            unsigned flags) {
    ENTER;
    *made = make(USER, sizeof(user_object));
    *(user_object *)*made = (user_object){(int)count, ending, data};
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
    ENTER;
    release_later(checked(USER, object));
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph in, CUuserObject object, unsigned count, unsigned flags) {
    ENTER;
    retain(checked(GRAPH, in), checked(USER, object));
    if (flags & CU_GRAPH_USER_OBJECT_MOVE) ((user_object *)object)->references--;
    return CUDA_SUCCESS;
}

CUresult cuGraphReleaseUserObject(CUgraph handle, CUuserObject object, unsigned count) {
    ENTER;
    graph *in = checked(GRAPH, handle);
    for (int i = 0; i < in->object_count; i++) {
        if (in->objects[i] != checked(USER, object)) continue;
        release_later(in->objects[i]);
        in->objects[i] = in->objects[--in->object_count];
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode parent, CUgraph *child) {
    ENTER;
    *child = (CUgraph)((node *)checked(NODE, parent))->child;
    return CUDA_SUCCESS;
}

/* Each kind of node is added, set, and set in an executable graph. */

static CUresult set_kernel(node *to, const CUDA_KERNEL_NODE_PARAMS_v2 *given) {
    to->job = kernel_work(given->func, given->gridDimX * given->blockDimX, given->kernelParams);
    return CUDA_SUCCESS;
}

static CUresult set_copy(node *to, const CUDA_MEMCPY3D *given) {
    bool to_device = given->dstMemoryType != CU_MEMORYTYPE_HOST;
    bool from_device = given->srcMemoryType != CU_MEMORYTYPE_HOST;
    to->copy = *given;
    to->job = (work){COPY,
                     to_device,
                     from_device,
                     .to = to_device ? (void *)given->dstDevice : given->dstHost,
                     .from = from_device ? (void *)given->srcDevice : given->srcHost,
                     .size = given->WidthInBytes};
    return CUDA_SUCCESS;
}

static CUresult set_host(node *to, const CUDA_HOST_NODE_PARAMS *given) {
    to->job = (work){HOST, .to = given->userData, .host = given->fn};
    return CUDA_SUCCESS;
}

static CUresult set_child(node *to, CUgraph given) {
    to->child = copy_of(GRAPH, checked(GRAPH, given));
    return CUDA_SUCCESS;
}

#define ADDS(symbol, set, ...)                                                                     \
    CUresult symbol(CUgraphNode *made, CUgraph to, const CUgraphNode *after, size_t count,         \
                    __VA_ARGS__) {                                                                 \
        ENTER;                                                                                     \
        *made = add_node(checked(GRAPH, to), count ? after[0] : NULL, (work){.what = NOTHING});    \
        return set((node *)*made, given);                                                          \
    }
#define SETS(symbol, set, ...)                                                                     \
    CUresult symbol(CUgraphNode handle, __VA_ARGS__) {                                             \
        ENTER;                                                                                     \
        return set(checked(NODE, handle), given);                                                  \
    }
#define SETS_IN_EXEC(symbol, set, ...)                                                             \
    CUresult symbol(CUgraphExec in, CUgraphNode handle, __VA_ARGS__) {                             \
        ENTER;                                                                                     \
        node *counterpart = counterpart_in(checked(EXEC, in), handle);                             \
        return counterpart ? set(counterpart, given) : CUDA_ERROR_INVALID_VALUE;                   \
    }

ADDS(cuGraphAddKernelNode_v2, set_kernel, const CUDA_KERNEL_NODE_PARAMS_v2 *given)
ADDS(cuGraphAddMemcpyNode, set_copy, const CUDA_MEMCPY3D *given, CUcontext context)
ADDS(cuGraphAddHostNode, set_host, const CUDA_HOST_NODE_PARAMS *given)
ADDS(cuGraphAddChildGraphNode, set_child, CUgraph given)
SETS(cuGraphKernelNodeSetParams_v2, set_kernel, const CUDA_KERNEL_NODE_PARAMS_v2 *given)
SETS(cuGraphMemcpyNodeSetParams, set_copy, const CUDA_MEMCPY3D *given)
SETS(cuGraphHostNodeSetParams, set_host, const CUDA_HOST_NODE_PARAMS *given)
SETS_IN_EXEC(cuGraphExecKernelNodeSetParams_v2, set_kernel, const CUDA_KERNEL_NODE_PARAMS_v2 *given)
SETS_IN_EXEC(cuGraphExecMemcpyNodeSetParams, set_copy, const CUDA_MEMCPY3D *given,
             CUcontext context)
SETS_IN_EXEC(cuGraphExecHostNodeSetParams, set_host, const CUDA_HOST_NODE_PARAMS *given)

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS_v2 *got) {
    ENTER;
    node *asked = checked(NODE, handle);
    for (int i = 0; i < 3; i++)
        asked->pointers[i] = &asked->job.arguments[i];
    *got = (CUDA_KERNEL_NODE_PARAMS_v2){
        asked->job.function, 1, 1, 1, asked->job.size, 1, 1, 0, .kernelParams = asked->pointers};
    return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode handle, CUDA_MEMCPY3D *got) {
    ENTER;
    *got = ((node *)checked(NODE, handle))->copy;
    return CUDA_SUCCESS;
}

/* Executable graphs */

CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph from, unsigned long long flags) {
    CUevent last_launch;
    cuEventCreate(&last_launch, 0);
    ENTER;
    graph *copy = copy_of(EXEC, checked(GRAPH, from));
    copy->last_launch = last_launch;
    *made = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph source,
                              CUgraphExecUpdateResultInfo *info) {
    ENTER;
    graph *to = checked(EXEC, handle);
    const graph *from = checked(GRAPH, source);
    if (to->count != from->count) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (int i = 0; i < from->count; i++)
        to->nodes[i]->job = from->nodes[i]->job;
    for (int i = 0; i < from->object_count; i++)
        retain(to, from->objects[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    cuEventDestroy_v2(((graph *)handle)->last_launch);
    ENTER;
    destroy(EXEC, checked(EXEC, handle));
    return CUDA_SUCCESS;
}

static void launch(const graph *launched, CUstream target) {
    for (int i = 0; i < launched->count; i++) {
        if (launched->nodes[i]->child) launch(launched->nodes[i]->child, target);
        submit(target, launched->nodes[i]->job);
    }
    for (int i = 0; i < launched->object_count; i++) {
        launched->objects[i]->references++;
        submit(target, (work){RELEASE, .to = launched->objects[i]});
    }
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream target) {
    CUevent last_launch = ((graph *)handle)->last_launch;
    cuStreamWaitEvent(target, last_launch, 0);
    {
        ENTER;
        launch(checked(EXEC, handle), target);
    }
    return cuEventRecord(last_launch, target);
}
