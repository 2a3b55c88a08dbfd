/* A driver with the real one's timing hazards, for machines without a GPU. Streams run late, on a
 * thread of its own, and read host memory only then. Freed memory is overwritten. It aborts where
 * the real driver would crash: on a destroyed handle, or on a call from its own thread. */

#ifndef SIMULATOR_H
#define SIMULATOR_H

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <stdbool.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Every entry point holds the one lock, except while it waits. */
void enter(void);
void leave(const int *unused);
#define ENTER __attribute__((cleanup(leave), unused)) int entered = (enter(), 0)

_Noreturn void crash(const char *why);

/* objects.c: every handle and allocation */

typedef enum {
    STREAM = 1,
    EVENT,
    MODULE,
    GRAPH,
    NODE,
    EXEC,
    USER,
    LINK,
    DEVICE,
    PINNED,
    REGISTERED
} kind;

void *make(kind what, size_t size);
void *checked(kind what, const void *handle);
void unmake(kind what, void *handle);
/* Crashes unless the device can reach these bytes. */
void *on_device(CUdeviceptr address, size_t size);

/* streams.c */

typedef struct stream stream;
typedef struct graph graph;

typedef struct {
    int references;
    CUhostFn destroy;
    void *data;
} user_object;

typedef struct {
    enum { NOTHING, COPY, FILL, KERNEL, HOST, WAIT, RELEASE } what;
    bool to_device, from_device;
    void *to;
    const void *from;
    size_t size;
    unsigned value;
    CUfunction function;
    uint64_t arguments[3];
    CUhostFn host;
    stream *awaited;
    uint64_t position; /* in the awaited stream, or the time at which a kernel began */
} work;

stream *stream_of(CUstream handle);
/* Adds to the stream, or to the graph that it is captured into. */
CUresult submit(CUstream handle, work job);
void await_device(void);
void release_later(user_object *object);

/* kernels.c */

enum { MOST_THREADS = 1024, MOST_ROWS = 65535, MOST_SHARED = 227 << 10 };

CUmodule new_module(void);
work kernel_work(CUfunction function, unsigned threads, void **arguments);
/* False if it is still running. */
bool run_kernel(work *job);

/* graphs.c */

graph *new_graph(void);
CUgraphNode add_node(graph *to, CUgraphNode parent, work job);

#endif
