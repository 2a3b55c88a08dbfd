/* Stream capture, in which a call adds a node to a graph in place of doing its work. */

#include "graphs.h"

cup_map cup_captures;

/* A thread's key is odd, which the address of a stream is not. */
static uint64_t key_of(CUstream stream) {
    return stream == CU_STREAM_PER_THREAD ? PyThread_get_thread_ident() | 1 : (uintptr_t)stream;
}

/* The nodes that the next one will depend on. */
typedef struct {
    CUgraph graph;
    const CUgraphNode *nodes; /* until the stream is next used */
    CUgraphNode first;
    size_t count; /* SIZE_MAX if the driver will not say, as when their edges have data */
} frontier;

/* These two need no GIL. */
static frontier frontier_of(CUstream stream) {
    frontier found = {0};
    CUstreamCaptureStatus status;
    if (cup_quietly(cuStreamGetCaptureInfo_v2(stream, &status, NULL, &found.graph, &found.nodes,
                                              &found.count)) != CUDA_SUCCESS) {
        cup_quietly(cuStreamGetCaptureInfo_v2(stream, &status, NULL, &found.graph, NULL, NULL));
        found.count = SIZE_MAX;
    } else if (found.count && found.nodes) {
        found.first = found.nodes[0];
    }
    return found;
}

cup_handle *cup_captured_graph(CUstream stream) {
    frontier now;
    CUP_WITHOUT_GIL(now = frontier_of(stream));
    return cup_known(&cup_type_CUgraph, (uintptr_t)now.graph);
}

/* The node that a call has added, or NULL unless it is sure that there was exactly one. */
static CUgraphNode added_node(CUstream stream, frontier before) {
    frontier after = frontier_of(stream);
    if (after.count != 1 || after.first == before.first || before.count == SIZE_MAX) return NULL;
    CUgraphNode parents[2] = {NULL, NULL};
    size_t count = 2;
    bool simple = before.count <= 1;
    if (cup_quietly(cuGraphNodeGetDependencies(after.first, simple ? parents : NULL, &count)) !=
        CUDA_SUCCESS)
        return NULL;
    return count == before.count && (!simple || parents[0] == before.first) ? after.first : NULL;
}

/* The node is made known, so that a later change to it replaces the loan. */
static int keep_captured(CUstream stream, frontier before, cup_loan *loan) {
    CUgraphNode node = NULL;
    if (cup_find_contents(before.graph)) CUP_WITHOUT_GIL(node = added_node(stream, before));
    cup_handle *graph = cup_known(&cup_type_CUgraph, (uintptr_t)before.graph);
    /* A node that is captured again may well keep its old parameters. */
    if (!graph || cup_known(&cup_type_CUgraphNode, (uintptr_t)node)) node = NULL;
    cup_handle *handle =
        node ? cup_handle_from(&cup_type_CUgraphNode, (uintptr_t)node, graph) : NULL;
    int failed = node && !handle ? -1 : cup_keep_in_graph(before.graph, handle, loan);
    Py_XDECREF((PyObject *)handle);
    return failed;
}

PyObject *cup_run_captured(cup_call *call, CUstream stream) {
    frontier before;
    cup_loan *loan = cup_lend_to_node(call, stream);
    if (!loan) return NULL;
    CUP_WITHOUT_GIL(before = frontier_of(stream));
    if (cup_invoke(call) < 0) return NULL;
    if (call->status == CUDA_SUCCESS && keep_captured(stream, before, loan) < 0) return NULL;
    return cup_finish(call);
}

static const cup_field *graph_field(const cup_function *function) {
    return cup_field_of_type(function->fields, &cup_type_CUgraph);
}

/* Borrowed. */
static PyObject *know_graph(cup_call *call, CUgraph graph) {
    if (!graph) return Py_None;
    if (graph_field(call->function)) {
        cup_note_reordering(cup_find_contents(graph));
        return Py_None;
    }
    cup_handle *made = cup_new_known(&cup_type_CUgraph, (uintptr_t)graph);
    return made && cup_add_contents(made) == 0 ? (PyObject *)made : NULL;
}

/* A recapture has a callback, which the graph keeps. */
PyObject *cup_begin_capture(cup_call *call) {
    CUstream stream = cup_stream_of(call);
    cup_catch_up(stream, false);
    if (cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS) return cup_finish(call);
    frontier start;
    CUP_WITHOUT_GIL(start = frontier_of(stream));
    PyObject *graph = know_graph(call, start.graph);
    PyObject *stale = cup_map_get(&cup_captures, key_of(stream));
    if (!graph || cup_map_set(&cup_captures, key_of(stream), graph) < 0) return NULL;
    Py_INCREF(graph);
    Py_XDECREF(stale);
    if (!call->scope.uses) return cup_finish(call);
    cup_loan *loan = cup_lend_to_node(call, stream);
    return !loan || cup_keep_in_graph(start.graph, NULL, loan) < 0 ? NULL : cup_finish(call);
}

/* The nodes that it returns belong to the graph that it returns. */
PyObject *cup_get_capture(cup_call *call) {
    if (cup_invoke(call) < 0) return NULL;
    const cup_field *field = graph_field(call->function);
    uint64_t bits = field ? cup_spare(&call->frame, field)->bits : 0;
    if (bits && call->status == CUDA_SUCCESS) {
        call->owner = cup_handle_from(&cup_type_CUgraph, bits, NULL);
        if (!cup_hold(&call->scope, (PyObject *)call->owner)) return NULL;
    }
    return cup_finish(call);
}

/* The stream may still be writing arrays that were captured on it, which could not be asked until
 * now. */
static int gate_own_arrays(cup_call *call, CUstream stream) {
    CUgraph graph = cup_spare(&call->frame, graph_field(call->function))->pointer;
    cup_contents *contents = cup_find_contents(graph);
    if (!contents || !cup_has_written_inputs(contents)) return 0;
    cup_loan *loan = cup_lend_to_node(call, NULL);
    if (!loan || cup_attach_gate(call, loan, stream) < 0) return -1;
    return cup_keep_in_graph(graph, NULL, loan);
}

static int note_ending(CUstream stream) {
    frontier last;
    CUP_WITHOUT_GIL(last = frontier_of(stream));
    cup_contents *contents = cup_find_contents(last.graph);
    if (!contents) return 0;
    size_t size = last.first ? last.count * sizeof(CUgraphNode) : 0;
    PyObject *ending = PyBytes_FromStringAndSize((const char *)last.nodes, (Py_ssize_t)size);
    cup_set_slot(&contents->ending, ending);
    Py_XDECREF(ending);
    return ending ? 0 : -1;
}

/* A capture that fails takes its graph with it. */
PyObject *cup_end_capture(cup_call *call) {
    CUstream stream = cup_stream_of(call);
    if (note_ending(stream) < 0 || cup_invoke(call) < 0) return NULL;
    bool failed = call->status != CUDA_SUCCESS;
    if (failed && cup_is_capturing(stream)) return cup_finish(call);
    PyObject *graph = cup_map_get(&cup_captures, key_of(stream));
    cup_map_remove(&cup_captures, key_of(stream));
    if (failed && graph && graph != Py_None) cup_end((cup_handle *)graph);
    Py_XDECREF(graph);
    return !failed && gate_own_arrays(call, stream) < 0 ? NULL : cup_finish(call);
}
