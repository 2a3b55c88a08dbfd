/* One library of loops is built for each route, so that one process can take turns among them. */

#ifndef LOOPS_H
#define LOOPS_H

/* What one thread's calls work on. */
typedef struct {
    CUstream stream;
    CUevent event;
    CUfunction kernel;
    CUdeviceptr memory;
    void *host;
} bench_objects;

/* Makes one call `count` times, and returns the results ORed together. */
typedef int bench_loop(const bench_objects *on, long count);

#endif
