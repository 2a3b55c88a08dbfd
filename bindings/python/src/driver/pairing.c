/* After cuGraphExecUpdate, a node is still named by its counterpart in the first graph. The driver
 * pairs the graphs' sinks, the nodes on which none depends, in order; and then the dependencies of
 * each pair.
 *
 * It does not show the order of the sinks. That is the order of their making, or for a capture that
 * of the stream's dependencies at the end. Once an edge has been removed it is not known.
 *
 * An older driver may instead pair the nodes in the order of their making. There the pairs are
 * known only if both ways give the same. */

#include "../../../../src/runtime/release.h"
#include "graphs.h"

enum { FIRST_PAIRING_BY_EDGES = CUL_RELEASE(12, 0) };

typedef struct {
    CUgraph graph;
    bool reordered;
    const CUgraphNode *ending; /* or NULL */
    size_t ending_count;
    CUgraphNode *order, *scratch; /* one behind the other, each with room for all nodes */
    size_t node_count, count;
    cup_map seen;
} walk;

/* None of these needs the GIL. They give false if the order cannot be told. */

static void visit(walk *self, CUgraphNode node) {
    cup_entry *entry = cup_map_entry(&self->seen, (uintptr_t)node);
    if (entry->key || self->count == self->node_count) return;
    entry->key = (uintptr_t)node;
    self->order[self->count++] = node;
}

static bool is_sink(CUgraphNode node) {
    size_t count = 1;
    cup_quietly(cuGraphNodeGetDependentNodes(node, NULL, &count));
    return count == 0;
}

/* Puts all nodes in `scratch`, in the order of their making. */
static bool list_nodes(walk *self) {
    size_t count = self->node_count;
    return cup_quietly(cuGraphGetNodes(self->graph, self->scratch, &count)) == CUDA_SUCCESS &&
           count == self->node_count;
}

static bool visit_sinks(walk *self) {
    size_t sinks = 0;
    if (!list_nodes(self)) return false;
    for (size_t i = 0; i < self->node_count; i++)
        if (is_sink(self->scratch[i])) self->scratch[sinks++] = self->scratch[i];
    if (sinks > 1 && self->reordered) return false;
    bool captured = sinks > 1 && self->ending;
    for (size_t i = 0; !captured && i < sinks; i++)
        visit(self, self->scratch[i]);
    for (size_t i = 0; captured && i < self->ending_count; i++)
        if (is_sink(self->ending[i])) visit(self, self->ending[i]);
    return self->count == sinks;
}

static bool ask_dependencies(CUgraphNode node, CUgraphNode *found, size_t *count) {
    return cup_quietly(cuGraphNodeGetDependencies(node, found, count)) == CUDA_SUCCESS;
}

/* Most nodes have few dependencies, and need only one question. */
static bool visit_dependencies(walk *self, CUgraphNode node) {
    enum { FEW = 4 };
    size_t room = self->node_count < FEW ? self->node_count : FEW, count = room;
    if (!ask_dependencies(node, self->scratch, &count)) return false;
    if (count >= room && (!ask_dependencies(node, NULL, &count) || count > self->node_count ||
                          !ask_dependencies(node, self->scratch, &count)))
        return false;
    for (size_t i = 0; i < count; i++)
        visit(self, self->scratch[i]);
    return true;
}

static bool visit_all(walk *self) {
    if (cup_quietly(cuGraphGetNodes(self->graph, NULL, &self->node_count)) != CUDA_SUCCESS ||
        !self->node_count)
        return false;
    for (self->seen.capacity = 2; self->seen.capacity < 2 * self->node_count;)
        self->seen.capacity *= 2;
    self->seen.entries = calloc(self->seen.capacity, sizeof(cup_entry));
    self->order = (CUgraphNode *)calloc(2 * self->node_count, sizeof(CUgraphNode));
    if (!self->seen.entries || !self->order) return false;
    self->scratch = self->order + self->node_count;
    bool told = visit_sinks(self);
    for (size_t i = 0; told && i < self->count; i++)
        told = visit_dependencies(self, self->order[i]);
    if (!told || self->count != self->node_count) return false;
    if (cuload_driver_version() >= FIRST_PAIRING_BY_EDGES) return true;
    self->count += self->node_count;
    return list_nodes(self);
}

PyObject *cup_pairing_order(cup_call *call, const cup_handle *graph) {
    if (!graph) return Py_None;
    bool told, in_turn = cup_take_turn(&call->scope);
    const cup_contents *contents = graph->owner ? NULL : cup_contents_of(graph);
    walk self = {cup_pointer(graph->bits), .reordered = !contents || contents->reordered};
    PyObject *ending = contents ? Py_XNewRef(contents->ending) : NULL;
    if (ending) {
        self.ending = (const CUgraphNode *)PyBytes_AsString(ending);
        self.ending_count = (size_t)PyBytes_Size(ending) / sizeof(CUgraphNode);
    }
    CUP_WITHOUT_GIL(told = visit_all(&self));
    if (in_turn) cup_end_turn(&call->scope);
    Py_ssize_t size = (Py_ssize_t)(self.count * sizeof(CUgraphNode));
    PyObject *order =
        told ? PyBytes_FromStringAndSize((const char *)self.order, size) : Py_NewRef(Py_None);
    Py_XDECREF(ending);
    free(self.seen.entries);
    free((void *)self.order);
    return cup_hold(&call->scope, order) ? order : NULL;
}

int cup_pair(cup_holdings *holdings, PyObject *order, PyObject *first_order) {
    bool known = first_order && first_order != Py_None && order != Py_None &&
                 PyBytes_Size(first_order) == PyBytes_Size(order);
    holdings->pairing = known ? CUP_PAIRED_NODES : CUP_UNPAIRED_NODES;
    if (!known) return 0;
    const CUgraphNode *nodes = (const CUgraphNode *)PyBytes_AsString(order);
    const CUgraphNode *counterparts = (const CUgraphNode *)PyBytes_AsString(first_order);
    size_t count = (size_t)PyBytes_Size(order) / sizeof(CUgraphNode);
    int failed = cup_map_reserve(&holdings->counterparts, count);
    for (size_t i = 0; i < count && !failed; i++) {
        CUgraphNode earlier = cup_map_get(&holdings->counterparts, (uintptr_t)nodes[i]);
        if (earlier && earlier != counterparts[i]) holdings->pairing = CUP_UNPAIRED_NODES;
        failed = cup_map_set(&holdings->counterparts, (uintptr_t)nodes[i], counterparts[i]);
    }
    return failed;
}

PyObject *cup_reorder_graph(cup_call *call) {
    cup_await_turn(&call->scope);
    bool on_stream = call->function->stream >= 0;
    const cup_handle *graph =
        on_stream ? cup_captured_graph(cup_stream_of(call)) : cup_subject(call);
    cup_note_reordering(cup_contents_of(graph));
    return cup_run(call);
}
