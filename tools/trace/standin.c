/* The libcuda.so.1 that a traced program loads. Each of its functions calls the loader's, which
 * trace_checked.h has renamed out of the way, and tells the launcher. */

#define _GNU_SOURCE
#include "session.h"

#include "trace_checked.h"
#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <unistd.h>

#include "format.h"

#define EXPORT __attribute__((visibility("default")))

/* Not zero, which would leave it out of the file. */
EXPORT trace_setup setup __asm__(SETUP_SYMBOL) = {.session = -1};

static trace_session *session;
static void *in_driver[FUNCTION_COUNT];
static _Thread_local struct {
    pid_t process, thread;
    trace_shard *shard;
} self;

static const struct {
    const char *symbol;
    char query;
} functions[] = {
#define FUNCTION(symbol, name, since, branch, query) {#symbol, query},
#include "trace_functions.inc"
#undef FUNCTION
};

static void forget_self(void) {
    self.thread = 0;
}

/* The driver is a dependency of this library, so it is loaded and initialised already. */
__attribute__((constructor)) static void start(void) {
    int saved = errno;
    void *driver = dlopen(setup.driver, RTLD_LAZY | RTLD_NOLOAD);
    cuload_load(setup.driver);
    for (int id = 0; driver && id < FUNCTION_COUNT; id++)
        in_driver[id] = dlsym(driver, functions[id].symbol);
    dlerror();
    session = session_attach(setup.session);
    pthread_atfork(NULL, NULL, forget_self);
    errno = saved;
}

static void *wrapper_of(int id);

/* What the spec does not know stays the driver's own. */
static CUresult swap_address(CUresult result, void **address) {
    for (int id = 0; result == CUDA_SUCCESS && *address && id < FUNCTION_COUNT; id++)
        if (*address == in_driver[id]) *address = wrapper_of(id);
    return result;
}

#define checked_cuGetProcAddress(symbol, pfn, ...)                                                 \
    swap_address(checked_cuGetProcAddress(symbol, pfn, __VA_ARGS__), pfn)
#define checked_cuGetProcAddress_v2(symbol, pfn, ...)                                              \
    swap_address(checked_cuGetProcAddress_v2(symbol, pfn, __VA_ARGS__), pfn)

/* The loader describes codes that the driver does not know, and the program must not see that. */
#define DESCRIBE(id, checked, code, pStr)                                                          \
    ((pStr) ? (__typeof__(&(checked)))(uintptr_t)in_driver[id] : (checked))(code, pStr)
#define checked_cuGetErrorName(...) DESCRIBE(ID_cuGetErrorName, checked_cuGetErrorName, __VA_ARGS__)
#define checked_cuGetErrorString(...)                                                              \
    DESCRIBE(ID_cuGetErrorString, checked_cuGetErrorString, __VA_ARGS__)

typedef struct {
    int id;
    trace_shard *shard;
    int interrupted; /* its `calling`, where a callback or signal handler makes this call */
    uint64_t start, duration;
    CUresult result;
    int failed;
    const char *refusal;
    trace_call described;
} call;

static void format_result(text *out, CUresult result);

static __attribute__((noinline)) void send(call *c) {
    int saved = errno;
    trace_record record;
    record.start = c->start;
    record.duration = c->duration;
    record.process = self.process;
    record.thread = self.thread;
    record.function = (uint16_t)c->id;

    c->described.succeeded = c->result == CUDA_SUCCESS;
    text arguments = {record.text, record.text + ARGUMENTS_SIZE};
    format_arguments(&arguments, &c->described);
    text result = {arguments.next, arguments.next + RESULT_SIZE};
    format_result(&result, c->result);
    text refusal = {result.next, result.next + REFUSAL_SIZE};
    if (c->refusal) put(&refusal, c->refusal);
    record.arguments = (uint16_t)(arguments.next - record.text);
    record.result = (uint16_t)(result.next - arguments.next);
    record.refusal = (uint16_t)(refusal.next - result.next);

    session_send(session, &record, session->wait >= (c->failed ? WAIT_AFTER_FAILURE : WAIT_ALWAYS));
    errno = saved;
}

static int is_shared(const trace_shard *shard) {
    return shard == &session->shards[SHARDS - 1];
}

/* A locked addition would be a tenth of the cost of a summary. */
static void add(_Atomic uint64_t *sum, uint64_t more, int shared) {
    if (shared)
        *sum += more;
    else
        atomic_store_explicit(sum, *sum + more, memory_order_relaxed);
}

static void count(const call *c) {
    trace_count *counts = &c->shard->counts[c->id];
    add(&counts->calls, 1, is_shared(c->shard));
    add(&counts->nanoseconds, c->duration, is_shared(c->shard));
    if (c->failed) counts->failed++;
    if (c->refusal) counts->refused++;
}

static void meet_self(void) {
    uint64_t earlier = session->threads++;
    self.shard = &session->shards[earlier < SHARDS ? earlier : SHARDS - 1];
    self.process = getpid();
    self.thread = gettid();
    if (is_shared(self.shard)) return;
    self.shard->process = self.process;
    self.shard->thread = self.thread;
}

static __attribute__((noinline)) void begin(call *c, int id, const trace_field *fields,
                                            const void *arguments) {
    if (!session) return;
    if (!self.thread) meet_self();
    c->id = id;
    c->start = 0;
    c->shard = self.shard;
    if (!session->selected[id]) return;
    if (session->recording) {
        int saved = errno;
        c->described.fields = fields;
        c->described.arguments = arguments;
        format_before(&c->described);
        errno = saved;
    }
    c->interrupted = c->shard->calling;
    if (!is_shared(c->shard)) c->shard->calling = id + 1;
    c->start = trace_now();
}

static __attribute__((noinline)) CUresult end(call *c, CUresult result) {
    if (!session) return result;
    c->duration = c->start ? trace_now() - c->start : 0;
    if (c->start && !is_shared(c->shard)) c->shard->calling = c->interrupted;
    c->result = result;
    c->failed =
        result != CUDA_SUCCESS && !(result == CUDA_ERROR_NOT_READY && functions[c->id].query);
    c->refusal = c->failed ? cuload_take_error(result) : NULL;
    if (session->counting) count(c);
    if (session->recording && c->start && (c->failed || !session->only_failed)) send(c);
    return result;
}

#define WRAPPER(symbol, parameters, arguments, ...)                                                \
    EXPORT CUresult traced_##symbol parameters __asm__(#symbol);                                   \
    CUresult traced_##symbol parameters {                                                          \
        struct arguments_##symbol trace_arguments = {__VA_ARGS__};                                 \
        call trace_this;                                                                           \
        begin(&trace_this, ID_##symbol, fields_##symbol, &trace_arguments);                        \
        return end(&trace_this, checked_##symbol arguments);                                       \
    }
#include "trace_wrappers.inc"

static void format_result(text *out, CUresult result) {
    format_enum(out, RESULT_TYPE, result);
}

static void *wrapper_of(int id) {
    static void (*const wrappers[])(void) = {
#define FUNCTION(symbol, ...) (void (*)(void)) traced_##symbol,
#include "trace_functions.inc"
#undef FUNCTION
    };
    return (void *)(uintptr_t)wrappers[id];
}
