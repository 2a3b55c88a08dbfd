/* Streams, events, and the thread that runs their work. */

#include "simulator.h"

#include <pthread.h>
#include <unistd.h>

typedef struct queued {
    struct queued *next;
    work job;
} queued;

/* A stream's state outlasts its handle, as its work does. */
struct stream {
    stream *next;
    queued *first, *last;
    uint64_t id, added, done;
    bool blocking;
    graph *capture;
    CUgraphNode frontier;
};

typedef struct {
    stream *on;
    uint64_t position;
    bool captured;
} event;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER, submitted = PTHREAD_COND_INITIALIZER;
static stream cleanup, legacy = {.next = &cleanup, .id = 1}, *streams = &legacy;
static uint64_t last_id = 1, pending;
static _Thread_local bool is_device;

static _Thread_local long calls;

/* Of those entry points that have any effect, on this thread. */
long simulator_calls(void) {
    return calls;
}

static _Thread_local void (*interlude)(void);

/* Has the function run once, within this thread's next call. */
void simulator_before_next_call(void (*function)(void)) {
    interlude = function;
}

void enter(void) {
    if (is_device) crash("the driver was called on its own thread");
    calls++;
    void (*function)(void) = interlude;
    interlude = NULL;
    if (function) function();
    pthread_mutex_lock(&lock);
}

void leave(const int *unused) {
    pthread_mutex_unlock(&lock);
}

/* The device */

static void call_host(CUhostFn function, void *data) {
    pthread_mutex_unlock(&lock);
    function(data);
    pthread_mutex_lock(&lock);
}

static bool run(work *job) {
    if (job->to_device) on_device((CUdeviceptr)job->to, job->size);
    if (job->from_device) on_device((CUdeviceptr)job->from, job->size);
    user_object *object = job->to;
    switch (job->what) {
    case COPY:
        memmove(job->to, job->from, job->size);
        return true;
    case FILL:
        for (size_t i = 0; i < job->size / 4; i++)
            ((unsigned *)job->to)[i] = job->value;
        return true;
    case KERNEL:
        return run_kernel(job);
    case HOST:
        call_host(job->host, job->to);
        return true;
    case WAIT:
        return job->awaited->done >= job->position;
    case RELEASE:
        if (--object->references > 0) return true;
        call_host(object->destroy, object->data);
        unmake(USER, object);
        return true;
    default:
        return true;
    }
}

/* Each round does one job of each stream, so a stream with little to do overtakes the others. */
static void *device(void *unused) {
    is_device = true;
    pthread_mutex_lock(&lock);
    for (unsigned round = 0;; round++) {
        bool moved = false;
        for (stream *each = streams; each; each = each->next) {
            queued *first = each->first;
            if (!first || !run(&first->job)) continue;
            each->first = first->next;
            each->done++;
            pending--;
            moved = true;
            free(first);
        }
        pthread_cond_broadcast(&progress);
        if (moved && pending && round % 16) continue;
        while (!pending)
            pthread_cond_wait(&submitted, &lock);
        pthread_mutex_unlock(&lock);
        usleep(100);
        pthread_mutex_lock(&lock);
    }
    return unused;
}

static void push(stream *to, work job) {
    static pthread_t thread;
    if (!thread) pthread_create(&thread, NULL, device, NULL);
    queued *added = calloc(1, sizeof *added);
    added->job = job;
    *(to->first ? &to->last->next : &to->first) = added;
    to->last = added;
    to->added++;
    pending++;
    pthread_cond_signal(&submitted);
}

static void push_wait(stream *to, stream *awaited, uint64_t position) {
    if (awaited->done < position) push(to, (work){WAIT, .awaited = awaited, .position = position});
}

stream *stream_of(CUstream handle) {
    bool is_default = !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    return is_default ? &legacy : *(stream **)checked(STREAM, handle);
}

CUresult submit(CUstream handle, work job) {
    stream *to = stream_of(handle);
    if (to->capture) {
        to->frontier = add_node(to->capture, to->frontier, job);
        return CUDA_SUCCESS;
    }
    if (to->blocking) push_wait(to, &legacy, legacy.added);
    for (stream *each = streams; to == &legacy && each; each = each->next) {
        if (each->blocking && each->capture) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        if (each->blocking) push_wait(to, each, each->added);
    }
    push(to, job);
    return CUDA_SUCCESS;
}

void release_later(user_object *object) {
    push(&cleanup, (work){RELEASE, .to = object});
}

static CUresult await(const stream *on, uint64_t position) {
    while (on->done < position)
        pthread_cond_wait(&progress, &lock);
    return CUDA_SUCCESS;
}

void await_device(void) {
    for (stream *each = streams; each; each = each->next)
        await(each, each->added);
}

CUresult cuCtxSynchronize(void) {
    ENTER;
    await_device();
    return CUDA_SUCCESS;
}

/* Streams */

CUresult cuStreamCreate(CUstream *made, unsigned flags) {
    ENTER;
    stream *state = calloc(1, sizeof *state);
    *state = (stream){streams, .id = ++last_id, .blocking = !(flags & CU_STREAM_NON_BLOCKING)};
    streams = state;
    *made = make(STREAM, sizeof(stream *));
    *(stream **)*made = state;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream handle) {
    ENTER;
    stream *doomed = stream_of(handle);
    unmake(STREAM, handle);
    for (stream **link = &streams; !doomed->first && *link; link = &(*link)->next)
        if (*link == doomed) *link = doomed->next;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
    ENTER;
    *id = stream_of(handle)->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags) {
    ENTER;
    *flags = stream_of(handle)->blocking ? 0 : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
    ENTER;
    const stream *on = stream_of(handle);
    return on->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : await(on, on->added);
}

CUresult cuStreamQuery(CUstream handle) {
    ENTER;
    return stream_of(handle)->first ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

/* Capture. Another stream can join one, but must add nothing to it. */

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
    ENTER;
    stream_of(handle)->capture = new_graph();
    stream_of(handle)->frontier = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *captured) {
    ENTER;
    *captured = (CUgraph)stream_of(handle)->capture;
    for (stream *each = streams; each; each = each->next)
        if (each->capture == (graph *)*captured) each->capture = NULL;
    return *captured ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *captured, const CUgraphNode **nodes, size_t *count) {
    ENTER;
    stream *on = stream_of(handle);
    *status = on->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (captured) *captured = (CUgraph)on->capture;
    if (nodes) *nodes = &on->frontier;
    if (count) *count = on->frontier ? 1 : 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    return cuStreamGetCaptureInfo_v2(handle, status, NULL, NULL, NULL, NULL);
}

/* Events */

CUresult cuEventCreate(CUevent *made, unsigned flags) {
    ENTER;
    *made = make(EVENT, sizeof(event));
    ((event *)*made)->on = &legacy;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle) {
    ENTER;
    unmake(EVENT, handle);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream target) {
    ENTER;
    stream *on = stream_of(target);
    CUresult status = on->capture ? CUDA_SUCCESS : submit(target, (work){.what = NOTHING});
    *(event *)checked(EVENT, handle) = (event){on, on->added, on->capture != NULL};
    return status;
}

CUresult cuStreamWaitEvent(CUstream target, CUevent handle, unsigned flags) {
    ENTER;
    const event *awaited = checked(EVENT, handle);
    stream *on = stream_of(target);
    if (awaited->captured) on->capture = awaited->on->capture;
    if (on->capture) return awaited->captured ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    return submit(target, (work){WAIT, .awaited = awaited->on, .position = awaited->position});
}

CUresult cuEventQuery(CUevent handle) {
    ENTER;
    const event *asked = checked(EVENT, handle);
    if (asked->captured) crash("a captured event was asked about");
    return asked->on->done >= asked->position ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent handle) {
    ENTER;
    const event *awaited = checked(EVENT, handle);
    return await(awaited->on, awaited->position);
}
