/* Calls that build and change graphs. Each records in the graph's contents what its node uses. */

#include "graphs.h"

/* Lending */

cup_loan *cup_lend_to_node(cup_call *call, CUstream capturing) {
    for (const cup_use *use = call->scope.uses; use; use = use->next)
        if (use->memory.on_host && cup_claim_registration(&call->scope, use->memory.address) < 0)
            return NULL;
    cup_loan *loan = cup_lend(&call->scope, CUP_LEND_HANDLES);
    if (!cup_hold(&call->scope, (PyObject *)loan)) return NULL;
    return cup_attach_gates(call, loan, capturing) < 0 ? NULL : loan;
}

static void end_ticket(PyObject *ticket) {
    CUP_LOCKED(cup_put_loan(cup_foreign_contents, (uintptr_t)ticket, NULL));
}

/* The loan is among the foreign contents for as long as its ticket lives. */
static PyObject *new_ticket(cup_loan *loan) {
    PyObject *ticket = cup_for_any_thread(PyCapsule_New(loan, NULL, end_ticket));
    if (ticket && cup_put_loan(cup_foreign_contents, (uintptr_t)ticket, loan) < 0) Py_CLEAR(ticket);
    return ticket;
}

/* Needs no GIL. Gives the graph's new object, or NULL. `ticket` and `replaced` may be NULL. */
static CUuserObject retain_in(CUgraph graph, PyObject *ticket, CUuserObject replaced) {
    CUuserObject object = NULL;
    if (replaced) cup_quietly(cuGraphReleaseUserObject(graph, replaced, 1));
    bool kept =
        ticket &&
        cup_quietly(cuUserObjectCreate(&object, ticket, cup_let_go_later, 1,
                                       CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)) == CUDA_SUCCESS &&
        cup_quietly(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE)) ==
            CUDA_SUCCESS;
    return kept ? object : NULL;
}

static bool keeps_nothing_alive(const cup_loan *loan) {
    for (size_t i = 0; i < loan->handle_count; i++)
        if (loan->handles[i]->source) return false;
    return cup_has_only_handles(loan);
}

/* Another library's graph is copied and launched unseen, but the driver counts for it. Where the
 * driver will not, the loan stays for ever. `node` may be NULL. */
static int keep_in_foreign_graph(CUgraph graph, cup_handle *node, cup_loan *loan) {
    if (keeps_nothing_alive(loan)) loan = NULL;
    CUuserObject object = node ? cup_pointer(node->numbers[CUP_USER_OBJECT]) : NULL;
    if (!loan && !object) return 0;
    PyObject *ticket = loan ? new_ticket(loan) : NULL;
    if ((loan && !ticket) || cup_wake_janitor() < 0) return -1;
    if (node) node->numbers[CUP_USER_OBJECT] = 0;
    CUP_WITHOUT_GIL(object = retain_in(graph, ticket, object));
    if (node) node->numbers[CUP_USER_OBJECT] = (uintptr_t)object;
    return 0;
}

int cup_keep_in_graph(CUgraph graph, cup_handle *node, cup_loan *loan) {
    cup_contents *contents = cup_find_contents(graph);
    if (contents) return cup_put_loan(contents, node ? node->bits : 0, loan);
    return keep_in_foreign_graph(graph, node, loan);
}

/* Child graphs */

/* Borrowed: the graph that is given to a node of `parent`, or NULL. */
static cup_handle *child_graph(const cup_call *call, const cup_handle *parent) {
    for (size_t i = 0; i < call->scope.claim_count; i++) {
        cup_handle *claim = call->scope.claims[i];
        if (claim->type != &cup_type_CUgraph || (parent && claim->bits == parent->bits)) continue;
        cup_handle *known = cup_known(claim->type, claim->bits);
        return known ? known : claim;
    }
    return NULL;
}

static bool moves_child(const cup_call *call) {
    size_t last = call->function->count - 1U;
    if (call->function->fields[last].type != &cup_type_CUgraphNodeParams) return false;
    const CUgraphNodeParams *node = call->cells[last].pointer;
    return node && node->type == CU_GRAPH_NODE_TYPE_GRAPH &&
           node->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
}

static int add_part(uint64_t node, cup_loan *loan, void *parent) {
    (void)node;
    return cup_append(&((cup_loan *)parent)->parts, (PyObject *)loan);
}

/* The node gets a copy of its child graph, and so shares all of that graph's loans. */
static cup_loan *lend_with_child(cup_call *call, const cup_handle *parent) {
    cup_loan *loan = cup_lend_to_node(call, NULL);
    if (!loan || !child_graph(call, parent)) return loan;
    cup_await_turn(&call->scope);
    cup_contents *child = cup_contents_of(child_graph(call, parent));
    if (!child) return loan;
    if (cup_check_contents(call, child) < 0) return NULL;
    return moves_child(call) || cup_each_loan(child, add_part, loan) == 0 ? loan : NULL;
}

static int keep_in(uint64_t node, cup_loan *loan, void *graph) {
    return cup_keep_in_graph(graph, cup_known(&cup_type_CUgraphNode, node), loan);
}

/* The child can still be changed, so its nodes become its new parent's. */
static int adopt_moved_child(cup_call *call, cup_handle *node) {
    if (!node->owner || !moves_child(call)) return 0;
    cup_handle *child = child_graph(call, node->owner);
    if (!child || !child->objects[CUP_CONTENTS] || child->owner) return 0;
    if (cup_each_loan(cup_contents_of(child), keep_in, cup_pointer(node->owner->bits)) < 0)
        return -1;
    cup_set_owner(child, node);
    Py_CLEAR(child->objects[CUP_CONTENTS]);
    return 0;
}

/* Nodes */

/* A node is often given new numbers, but the same memory as before. */
cup_loan *cup_lend_again(cup_call *call, const cup_loans *loans, uint64_t node) {
    cup_loan *before = loans ? cup_map_get(&loans->by_node, node) : NULL;
    if (!before || !cup_would_repeat(before, &call->scope) || child_graph(call, NULL))
        return lend_with_child(call, NULL);
    return cup_hold(&call->scope, Py_NewRef((PyObject *)before)) ? before : NULL;
}

PyObject *cup_add_node(cup_call *call) {
    cup_handle *graph = cup_subject(call);
    cup_loan *loan = lend_with_child(call, graph);
    if (!loan || cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS) return cup_finish(call);
    uint64_t bits = cup_spare(&call->frame, call->function->fields)->bits;
    cup_handle *node = cup_handle_from(&cup_type_CUgraphNode, bits, graph);
    call->owner = node; /* of the bodies of a conditional node, which settling gives to Python */
    if (!node) return NULL;
    if ((graph && cup_keep_in_graph(cup_pointer(graph->bits), node, loan) < 0) ||
        adopt_moved_child(call, node) < 0 || cup_settle(&call->scope, true) < 0)
        Py_CLEAR(node);
    return (PyObject *)node;
}

PyObject *cup_set_node(cup_call *call) {
    enum { NODE };
    cup_handle *node = cup_subject(call);
    bool has_graph = node && node->owner;
    const cup_contents *contents = cup_contents_of(node);
    uint64_t bits = call->cells[NODE].bits;
    cup_loan *loan = cup_lend_again(call, contents ? &contents->loans : NULL, bits);
    if (!loan) return NULL;
    if (!has_graph && bits && !cup_has_only_handles(loan))
        return PyErr_Format(PyExc_ValueError,
                            "%s: nothing would keep these objects alive, since the "
                            "node's graph is not known; take the node from cuGraphGetNodes",
                            call->function->name);
    if (cup_invoke(call) < 0) return NULL;
    if (call->status == CUDA_SUCCESS && has_graph &&
        cup_keep_in_graph(cup_pointer(node->owner->bits), node, loan) < 0)
        return NULL;
    return cup_finish(call);
}

/* Sets `call->earlier` to a loan that has the node's objects. That of a node in a copied child
 * graph is within its parent node's; that of a captured node may be under no node at all. */
static int find_loan(cup_call *call, const cup_handle *node) {
    const cup_contents *contents = cup_contents_of(node);
    for (; contents && node && !call->earlier; node = node->owner)
        call->earlier = cup_map_get(&contents->loans.by_node, node->bits);
    if (call->earlier) return cup_hold(&call->scope, Py_NewRef((PyObject *)call->earlier)) ? 0 : -1;
    if (contents && !contents->has_loose_loans) return 0;
    if (!contents) contents = cup_foreign_contents;
    if (!contents->loans.by_node.count) return 0;
    call->earlier = cup_lend(&call->scope, CUP_LEND_USES);
    if (!cup_hold(&call->scope, (PyObject *)call->earlier)) return -1;
    return cup_each_loan(contents, add_part, call->earlier);
}

PyObject *cup_get_node(cup_call *call) {
    if (cup_invoke(call) < 0 || find_loan(call, cup_subject(call)) < 0) return NULL;
    return cup_finish(call);
}

static int list_nodes(PyObject *list, cup_handle *handle) {
    if (handle->type == &cup_type_CUgraphNode && PyList_Append(list, (PyObject *)handle) < 0)
        return -1;
    for (cup_handle *owned = handle->first_owned; owned; owned = owned->next)
        if (list_nodes(list, owned) < 0) return -1;
    return 0;
}

/* The nodes of any graph inside it go too. */
PyObject *cup_destroy_node(cup_call *call) {
    const cup_note *nodes = cup_hold(&call->scope, PyList_New(0));
    if (!nodes) return NULL;
    cup_await_turn(&call->scope);
    cup_handle *node = cup_subject(call);
    cup_contents *contents = cup_contents_of(node);
    if (!contents) return cup_destroy(call);
    cup_note_reordering(contents);
    if (!cup_hold(&call->scope, Py_NewRef((PyObject *)contents)) ||
        list_nodes(nodes->object, node) < 0 || cup_invoke_destroyer(call, node) < 0)
        return NULL;
    for (Py_ssize_t i = 0; call->status == CUDA_SUCCESS && i < PyList_Size(nodes->object); i++)
        if (cup_put_loan(contents, ((cup_handle *)PyList_GetItem(nodes->object, i))->bits, NULL) <
            0)
            return NULL;
    return cup_finish(call);
}

/* Whole graphs */

typedef struct {
    const cup_scope *scope;
    cup_handle *original, *clone;
} cloning;

/* The node's counterpart in the clone becomes known. That of a node in an inner graph cannot be
 * asked for. */
static int put_in_clone(uint64_t bits, cup_loan *loan, void *argument) {
    const cloning *pair = argument;
    bool in_turn = cup_take_turn(pair->scope);
    const cup_handle *node = cup_known(&cup_type_CUgraphNode, bits);
    CUgraph clone = cup_pointer(pair->clone->bits);
    CUgraphNode found = NULL;
    if (node && node->owner == pair->original)
        CUP_WITHOUT_GIL(cup_quietly(cuGraphNodeFindInClone(&found, cup_pointer(bits), clone)));
    if (in_turn) cup_end_turn(pair->scope);
    cup_handle *counterpart = cup_handle_from(&cup_type_CUgraphNode, (uintptr_t)found, pair->clone);
    int failed = counterpart ? cup_keep_in_graph(clone, counterpart, loan) : -1;
    Py_XDECREF((PyObject *)counterpart);
    return failed;
}

PyObject *cup_clone_graph(cup_call *call) {
    cloning pair = {.scope = &call->scope, .original = cup_subject(call)};
    cup_contents *contents = cup_contents_of(pair.original);
    if (cup_check_contents(call, contents) < 0 || cup_invoke_creator(call, &pair.clone) < 0 ||
        (pair.clone && contents && cup_each_loan(contents, put_in_clone, &pair) < 0))
        return NULL;
    cup_note_reordering(cup_contents_of(pair.clone));
    return cup_finish(call);
}
