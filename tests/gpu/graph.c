/* Graphs built node by node, as LWJGL's CUDA 10.0 class offers them. */
#include "gpu.h"

GPU_SUITE(graph);

/* From CUDA 13, the functions that list or change edges take their data after this argument. */
#if CUDA_VERSION >= 13000
#  define NO_EDGE_DATA(argument) argument, NULL
#else
#  define NO_EDGE_DATA(argument) argument
#endif

static CUgraph new_graph(void) {
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUgraphNode add_affine(CUgraph graph, const CUgraphNode *after, CUdeviceptr words,
                              unsigned times, unsigned plus) {
    void *arguments[] = {&words, &times, &plus};
    CUDA_KERNEL_NODE_PARAMS launch = {.func = affine,
                                      .gridDimX = BLOCKS,
                                      .gridDimY = 1,
                                      .gridDimZ = 1,
                                      .blockDimX = THREADS,
                                      .blockDimY = 1,
                                      .blockDimZ = 1,
                                      .kernelParams = arguments};
    CUgraphNode node;
    OK(cuGraphAddKernelNode(&node, graph, after, after ? 1 : 0, &launch));
    return node;
}

/* One node of each kind in a row: 7, times 3 plus 1, times 2 in a child, to the host, snapshot. */
struct chain {
    CUgraph graph;
    CUgraphNode set, kernel, child, empty, copy, host;
    CUdeviceptr words;
    unsigned *result;
    struct snapshot seen;
};

static void build_chain(struct chain *c) {
    *c = (struct chain){.graph = new_graph(), .words = device_words(0, 0)};
    c->seen.of = c->result = pinned_words(0, 0);
    CUgraph inner = new_graph();
    add_affine(inner, NULL, c->words, 2, 0);

    CUDA_MEMSET_NODE_PARAMS set = {
        .dst = c->words, .value = 7, .elementSize = 4, .width = WORDS, .height = 1};
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = c->words,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = c->result,
                          .WidthInBytes = BYTES,
                          .Height = 1,
                          .Depth = 1};
    CUDA_HOST_NODE_PARAMS host = {.fn = take_snapshot, .userData = &c->seen};
    OK(cuGraphAddMemsetNode(&c->set, c->graph, NULL, 0, &set, context));
    c->kernel = add_affine(c->graph, &c->set, c->words, 3, 1);
    OK(cuGraphAddChildGraphNode(&c->child, c->graph, &c->kernel, 1, inner));
    OK(cuGraphAddEmptyNode(&c->empty, c->graph, &c->child, 1));
    OK(cuGraphAddMemcpyNode(&c->copy, c->graph, &c->empty, 1, &copy, context));
    OK(cuGraphAddHostNode(&c->host, c->graph, &c->copy, 1, &host));
    OK(cuGraphDestroy(inner));
}

static CUgraphNodeType type_of(CUgraphNode node) {
    CUgraphNodeType type;
    OK(cuGraphNodeGetType(node, &type));
    return type;
}

/* Makes the node multiply by something else, after checking what it holds. */
static void change_times(CUgraphNode node, unsigned was, unsigned times) {
    CUDA_KERNEL_NODE_PARAMS launch = {0};
    OK(cuGraphKernelNodeGetParams(node, &launch));
    cr_assert(launch.func == affine && launch.gridDimX == BLOCKS && launch.blockDimX == THREADS);
    cr_assert_eq(*(unsigned *)launch.kernelParams[1], was);

    CUdeviceptr words = *(CUdeviceptr *)launch.kernelParams[0];
    unsigned plus = *(unsigned *)launch.kernelParams[2];
    void *arguments[] = {&words, &times, &plus};
    launch.kernelParams = arguments;
    OK(cuGraphKernelNodeSetParams(node, &launch));
}

Test(graph, each_kind_of_node_runs_in_order_with_the_parameters_last_set) {
    struct chain c;
    build_chain(&c);
    cr_assert_eq(type_of(c.set), CU_GRAPH_NODE_TYPE_MEMSET);
    cr_assert_eq(type_of(c.kernel), CU_GRAPH_NODE_TYPE_KERNEL);
    cr_assert_eq(type_of(c.child), CU_GRAPH_NODE_TYPE_GRAPH);
    cr_assert_eq(type_of(c.empty), CU_GRAPH_NODE_TYPE_EMPTY);
    cr_assert_eq(type_of(c.copy), CU_GRAPH_NODE_TYPE_MEMCPY);
    cr_assert_eq(type_of(c.host), CU_GRAPH_NODE_TYPE_HOST);
    run_graph(c.graph);
    HOLDS(c.seen.words, (7 * 3 + 1) * 2, 0);

    CUDA_MEMSET_NODE_PARAMS set;
    OK(cuGraphMemsetNodeGetParams(c.set, &set));
    cr_assert(set.dst == c.words && set.value == 7 && set.elementSize == 4 && set.width == WORDS);
    set.value = 9;
    OK(cuGraphMemsetNodeSetParams(c.set, &set));

    change_times(c.kernel, 3, 5);

    CUgraph inner;
    CUgraphNode doubling;
    OK(cuGraphChildGraphNodeGetGraph(c.child, &inner));
    OK(cuGraphGetNodes(inner, &doubling, &(size_t){1}));
    change_times(doubling, 2, 4);

    CUDA_MEMCPY3D copy;
    unsigned *elsewhere = pinned_words(0, 0);
    OK(cuGraphMemcpyNodeGetParams(c.copy, &copy));
    cr_assert(copy.srcDevice == c.words && copy.dstHost == c.result && copy.WidthInBytes == BYTES);
    copy.dstHost = elsewhere;
    OK(cuGraphMemcpyNodeSetParams(c.copy, &copy));

    CUDA_HOST_NODE_PARAMS host;
    struct snapshot seen = {.of = elsewhere};
    OK(cuGraphHostNodeGetParams(c.host, &host));
    cr_assert(host.fn == take_snapshot && host.userData == &c.seen);
    host.userData = &seen;
    OK(cuGraphHostNodeSetParams(c.host, &host));

    run_graph(c.graph);
    HOLDS(seen.words, (9 * 5 + 1) * 4, 0);
    HOLDS(c.result, (7 * 3 + 1) * 2, 0);
    cr_assert_eq(c.seen.calls, 1);
}

Test(graph, a_clone_changes_apart_from_its_original_and_outlives_it) {
    struct chain c;
    build_chain(&c);
    CUgraph clone;
    CUgraphNode twin;
    OK(cuGraphClone(&clone, c.graph));
    OK(cuGraphNodeFindInClone(&twin, c.kernel, clone));
    cr_assert_neq(twin, c.kernel);
    change_times(twin, 3, 10);

    run_graph(c.graph);
    HOLDS(c.seen.words, (7 * 3 + 1) * 2, 0);
    OK(cuGraphDestroy(c.graph));
    run_graph(clone);
    HOLDS(c.seen.words, (7 * 10 + 1) * 2, 0);
}

/* Checks, by every query, that the graph is these nodes in a row. */
static void expect_row(CUgraph graph, const CUgraphNode *row, size_t length) {
    enum { ROOM = 8 };
    CUgraphNode nodes[ROOM], from[ROOM], to[ROOM];
    size_t count = 0, roots = ROOM, edges = ROOM;
    OK(cuGraphGetNodes(graph, NULL, &count));
    cr_assert_eq(count, length);
    OK(cuGraphGetRootNodes(graph, nodes, &roots));
    cr_assert(roots == 1 && nodes[0] == row[0]);
    OK(cuGraphGetEdges(graph, from, NO_EDGE_DATA(to), &edges));
    cr_assert_eq(edges, length - 1);

    for (size_t i = 0; i + 1 < length; i++) {
        size_t listed = 0, before = ROOM, after = ROOM;
        for (size_t edge = 0; edge < edges; edge++)
            if (from[edge] == row[i] && to[edge] == row[i + 1]) listed++;
        cr_assert_eq(listed, 1);
        OK(cuGraphNodeGetDependencies(row[i + 1], NO_EDGE_DATA(nodes), &before));
        cr_assert(before == 1 && nodes[0] == row[i]);
        OK(cuGraphNodeGetDependentNodes(row[i], NO_EDGE_DATA(nodes), &after));
        cr_assert(after == 1 && nodes[0] == row[i + 1]);
    }
}

static void expect_result(CUgraph graph, unsigned *words, unsigned first, unsigned step) {
    fill(words, 0, 1);
    run_graph(graph);
    HOLDS(words, first, step);
}

Test(graph, edited_edges_and_nodes_show_in_the_queries_and_in_the_result) {
    unsigned *words = pinned_words(0, 1);
    CUgraph graph = new_graph();
    CUgraphNode twice = add_affine(graph, NULL, (CUdeviceptr)words, 2, 0);
    CUgraphNode plus_one = add_affine(graph, &twice, (CUdeviceptr)words, 1, 1);
    CUgraphNode thrice = add_affine(graph, &plus_one, (CUdeviceptr)words, 3, 0);
    CUgraphNode forward[] = {twice, plus_one, thrice}, backward[] = {thrice, plus_one, twice};
    expect_row(graph, forward, 3);
    expect_result(graph, words, 3, 6);

    size_t roots = 0;
    OK(cuGraphRemoveDependencies(graph, forward, NO_EDGE_DATA(forward + 1), 2));
    OK(cuGraphGetRootNodes(graph, NULL, &roots));
    cr_assert_eq(roots, 3);
    OK(cuGraphAddDependencies(graph, backward, NO_EDGE_DATA(backward + 1), 2));
    expect_row(graph, backward, 3);
    expect_result(graph, words, 2, 6);

    OK(cuGraphDestroyNode(thrice));
    expect_row(graph, backward + 1, 2);
    expect_result(graph, words, 2, 2);
}
