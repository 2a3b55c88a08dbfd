/* What graphs keep alive. Each node has a loan of the objects that it was given.
 *
 * A graph has its loans in its `contents`. An executable graph has them in its `holdings`, which
 * also index the arrays that a launch must check. Graphs, clones and executable graphs share the
 * loans, so each is let go when the last of them, and the last launch, is done with it.
 *
 * Holdings stay linked to the graph that they were copied from, and note which nodes change. So a
 * later update from that graph costs only as much as has changed.
 *
 * The records follow the driver's own order of calls. So from reading them to a call, and from the
 * call to changing them, no Python code runs: see cup_await_turn.
 *
 * graphs.c and capture.c have the calls on graphs, and executables.c those on executable graphs. */

#ifndef CUP_GRAPHS_H
#define CUP_GRAPHS_H

#include "driver.h"

typedef struct {
    cup_map by_node;  /* owned; a loan whose node is not known goes by its own address */
    uint64_t checked; /* cup_broken_loans, when none of these was broken */
} cup_loans;

typedef struct {
    PyObject ob_base;
    cup_loans loans;
    bool has_loose_loans; /* some with objects are under no node */
    cup_map copies;       /* the holdings that are linked to it, by their executable graph; owned */
    /* For pairing.c. */
    uint64_t edition; /* no other graph has it, and it changes when this one is reordered */
    bool reordered;   /* nothing tells the order of its last nodes */
    PyObject *ending; /* its last nodes as bytes, if it was captured; or NULL */
} cup_contents;

typedef struct cup_holdings cup_holdings;

typedef struct {
    PyObject ob_base;
    cup_holdings *holdings; /* owned */
    cup_map copies;         /* the holdings that are linked to a graph, by its contents; borrowed */
    cup_handle *first;      /* the graph that it was made from, if that is known; owned, or NULL */
    uint64_t edition;       /* which that graph had then */
    PyObject *order;        /* and its cup_pairing_order; or NULL */
    PyObject *flight;       /* a weak reference to the set that its last launch holds, or NULL */
} cup_executable;

/* How a graph's nodes correspond to those by which the program names an executable graph's. */
typedef enum { CUP_SAME_NODES, CUP_PAIRED_NODES, CUP_UNPAIRED_NODES } cup_pairing;

struct cup_holdings {
    PyObject ob_base;
    cup_loans loans;
    uint64_t replacements;    /* how often a node has been given another loan */
    bool holds_objects;       /* it has had more than handles */
    bool locks_buffer;        /* as for cup_hold_until_done */
    cup_map writing, movable; /* see inputs.c */
    PyObject *gates;          /* a set: those that no launch has passed */
    /* The link. Both pointers are borrowed, and are NULL without one. */
    cup_contents *graph;
    cup_executable *executable;
    cup_pairing pairing;
    cup_map counterparts; /* for CUP_PAIRED_NODES: the executable graph's node, by the graph's */
    cup_map changed;      /* its keys are the graph's nodes whose loans may differ from these */
    bool has_changed;     /* that has ever had a key */
};

/* contents.c */

/* The loans of all graphs of other libraries, each under a number that is no node. */
extern cup_contents *cup_foreign_contents;

/* Borrowed: those of the outermost graph that has this graph or node. NULL without an exception if
 * another library made that, or `handle` is NULL. */
static inline cup_contents *cup_contents_of(const cup_handle *handle) {
    while (handle && handle->owner)
        handle = handle->owner;
    return handle ? (cup_contents *)handle->objects[CUP_CONTENTS] : NULL;
}

/* The same, by the graph's number. */
static inline cup_contents *cup_find_contents(CUgraph graph) {
    return cup_contents_of(cup_known(&cup_type_CUgraph, (uintptr_t)graph));
}

/* NULL in place of a loan that has nothing. */
static inline cup_loan *cup_unless_empty(cup_loan *loan) {
    return loan && cup_has_only_handles(loan) && !loan->handle_count ? NULL : loan;
}

/* Consumes the loans. */
void cup_let_go_of_loans(cup_map loans);
/* Refuses loans that use something which has been destroyed. */
int cup_check_loans(const cup_call *call, cup_loans *loans);
/* The same for contents, which may be NULL. */
int cup_check_contents(const cup_call *call, cup_contents *contents);
/* A `node` of 0 is unknown. A `loan` of NULL removes the node's. */
int cup_put_loan(cup_contents *contents, uint64_t node, cup_loan *loan);
/* Stops at the first visit that fails. A visit may run any code. */
int cup_each_loan(const cup_contents *contents,
                  int (*visit)(uint64_t node, cup_loan *loan, void *argument), void *argument);
/* For a graph whose last nodes may now be in another order. The contents may be NULL. */
void cup_note_reordering(cup_contents *contents);

/* holdings.c. None of these runs Python code. */

int cup_init_holdings(void);
cup_holdings *cup_new_holdings(void);
/* Gives new holdings a graph's loans, as their `pairing` says. */
int cup_copy_loans(cup_holdings *self, const cup_contents *graph);
/* `loan` may be NULL. `*replaced` is the node's loan before, which the caller owns; or NULL. */
int cup_replace_loan(cup_holdings *self, uint64_t node, cup_loan *loan, PyObject **replaced);
/* Brings linked holdings up to date. The values of `replaced` are as above, after a failure too. */
int cup_copy_changes(cup_holdings *self, cup_map *replaced);
void cup_link(cup_holdings *self, cup_contents *graph, cup_executable *executable);
void cup_unlink(cup_holdings *self);
/* Takes the `copies` of a graph or an executable graph. */
void cup_unlink_all(cup_map *copies);
/* These come before a node gets another loan. */
void cup_note_change_in_graph(cup_contents *graph, uint64_t node);
void cup_note_change_in_holdings(cup_holdings *self, uint64_t node);

/* inputs.c: the arrays of a graph, at each launch */

/* A loan must be removed before it goes. These three run no Python code. */
int cup_add_inputs(cup_holdings *holdings, cup_loan *loan);
void cup_remove_inputs(cup_holdings *holdings, cup_loan *loan);
void cup_clear_inputs(cup_holdings *holdings);
/* Whether another library's stream could be writing one of them. */
bool cup_has_written_inputs(const cup_contents *contents);
/* Also refuses a tensor that has moved. It can run any Python code. */
int cup_wait_for_inputs(cup_call *call, cup_holdings *holdings, CUstream stream);

/* pairing.c: which nodes cuGraphExecUpdate takes for each other */

/* The nodes of a graph as bytes, in each order in which they may pair; or None if that is not
 * known. `graph` may be NULL. The scope holds the result. It releases the GIL, but takes the call's
 * turn meanwhile, so no other thread changes the call's graphs. */
PyObject *cup_pairing_order(cup_call *call, const cup_handle *graph);
/* Sets the `pairing` of new holdings, from the orders of their graph and their executable graph. */
int cup_pair(cup_holdings *holdings, PyObject *order, PyObject *first_order);

/* graphs.c */

/* What a node will use. The scope holds it. `capturing` is as for cup_attach_gates. */
cup_loan *cup_lend_to_node(cup_call *call, CUstream capturing);
/* The same for a node that is given new parameters. `loans` has its old ones, or is NULL. */
cup_loan *cup_lend_again(cup_call *call, const cup_loans *loans, uint64_t node);
/* Keeps a loan for as long as anything can launch the graph, or until the node gets another.
 * `node` is NULL if it is not known. */
int cup_keep_in_graph(CUgraph graph, cup_handle *node, cup_loan *loan);

/* capture.c */

/* Borrowed. NULL without an exception unless the stream is captured into a known graph. */
cup_handle *cup_captured_graph(CUstream stream);

#endif
