/* The way of a call from the program to the driver:
 *
 *   wrapper -> trace -> check -> cuload's entry point -> forward -> the driver's own function
 *
 * cuload serves one driver, and a process may have several. So the forwarders act as cuload's
 * driver, and pass each call to the one whose wrapper was entered. */

#define _GNU_SOURCE
#include "library.h"

#define CULOAD_EVERY_SYMBOL
#include <cuload.h>

#include <unistd.h>

#include "format.h"

/* The initial-exec model costs nothing to reach, and allocates nothing in a signal handler. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    pid_t process, thread;
    trace_shard *shard;
    const trace_driver *driver; /* the one that the thread is in */
} self;

static CUresult trace(trace_driver *driver, int id, const void *arguments);

#define WRAPPER(n, symbol, parameters, ...)                                                        \
    static CUresult wrapper##n##_##symbol parameters {                                             \
        return trace(&drivers[n], ID_##symbol, &(struct arguments_##symbol){__VA_ARGS__});         \
    }

#define ENTRY_POINT(symbol, parameters, arguments, members, ...)                                   \
    WRAPPER(0, symbol, parameters, __VA_ARGS__)                                                    \
    WRAPPER(1, symbol, parameters, __VA_ARGS__)                                                    \
    WRAPPER(2, symbol, parameters, __VA_ARGS__)                                                    \
    WRAPPER(3, symbol, parameters, __VA_ARGS__)                                                    \
    static CUresult check_##symbol(const void *packed) {                                           \
        __attribute__((unused)) const struct arguments_##symbol *given = packed;                   \
        return symbol members;                                                                     \
    }                                                                                              \
    static CUresult forward_##symbol parameters {                                                  \
        any_function own = self.driver ? self.driver->own[ID_##symbol] : NULL;                     \
        if (!own) return CUDA_ERROR_NOT_FOUND;                                                     \
        return ((__typeof__(&forward_##symbol))own)arguments;                                      \
    }
#include "trace_wrappers.inc"

const any_function wrappers[FUNCTION_COUNT][DRIVERS] = {
#define FUNCTION(symbol, ...)                                                                      \
    {(any_function)wrapper0_##symbol, (any_function)wrapper1_##symbol,                             \
     (any_function)wrapper2_##symbol, (any_function)wrapper3_##symbol},
#include "trace_functions.inc"
#undef FUNCTION
};

static const struct {
    const trace_field *fields;
    CUresult (*check)(const void *arguments);
    any_function forward;
} entry_points[] = {
#define FUNCTION(symbol, ...) {fields_##symbol, check_##symbol, (any_function)forward_##symbol},
#include "trace_functions.inc"
#undef FUNCTION
};

/* cuload also asks for symbols that are no entry points, to tell NVIDIA's driver from a mock. */
static void *forwarder(const char *symbol, void *unused) {
    int id = function_id(symbol);
    (void)unused;
    if (id >= 0) return (void *)(uintptr_t)entry_points[id].forward;
    return self.driver ? (void *)(uintptr_t)symbol_find(&self.driver->table, symbol) : NULL;
}

void calls_start(void) {
    cuload_load_with(forwarder, NULL);
}

int calls_in_driver(void) {
    return self.driver != NULL;
}

static CUresult get_version(const struct arguments_cuDriverGetVersion *given) {
    CUresult result = check_cuDriverGetVersion(given);
    if (result == CUDA_SUCCESS) *given->driverVersion = pretend_version(*given->driverVersion);
    return result;
}

/* Puts a wrapper in place of the address that cuGetProcAddress gave, or notes that it gave none. */
static CUresult swap_address(CUresult result, const char *name, int version, void **address) {
    if (!name || !address) return result;
    /* cuload explains the driver's failure for too new a version, and that is no refusal. */
    cuload_take_error(result);
    if (result != CUDA_SUCCESS || !*address) {
        int id = function_for_request(name, version);
        if (id >= 0 && !self.driver->own[id]) miss_note(id);
        return result;
    }
    any_function wrapper = wrapper_for((any_function)(uintptr_t)*address);
    if (wrapper)
        *address = (void *)(uintptr_t)wrapper;
    else
        gap_note(GAP_FUNCTION, name);
    return result;
}

/* --pretend may change the name and version, which lie in `copy`, a copy of the arguments. */
static CUresult get_address(int id, void *copy, const char **name, int *version, void **address) {
    const char *given_name = *name;
    int given_version = *version;
    int accepted = pretend_request(name, version);
    CUresult result = accepted ? entry_points[id].check(copy) : CUDA_ERROR_INVALID_VALUE;
    return swap_address(result, given_name, given_version, address);
}

static CUresult get_address_v1(struct arguments_cuGetProcAddress copy) {
    return get_address(ID_cuGetProcAddress, &copy, &copy.symbol, &copy.cudaVersion, copy.pfn);
}

static CUresult get_address_v2(struct arguments_cuGetProcAddress_v2 copy) {
    return get_address(ID_cuGetProcAddress_v2, &copy, &copy.symbol, &copy.cudaVersion, copy.pfn);
}

/* cuload describes codes that the driver does not know, and the program must not see that. */
static CUresult get_error_name(const struct arguments_cuGetErrorName *given) {
    return (given->pStr ? forward_cuGetErrorName : cuGetErrorName)(given->error, given->pStr);
}

static CUresult get_error_string(const struct arguments_cuGetErrorString *given) {
    return (given->pStr ? forward_cuGetErrorString : cuGetErrorString)(given->error, given->pStr);
}

static CUresult dispatch(int id, const void *arguments) {
    switch (id) {
    case ID_cuDriverGetVersion:
        return get_version(arguments);
    case ID_cuGetProcAddress:
        return get_address_v1(*(const struct arguments_cuGetProcAddress *)arguments);
    case ID_cuGetProcAddress_v2:
        return get_address_v2(*(const struct arguments_cuGetProcAddress_v2 *)arguments);
    case ID_cuGetErrorName:
        return get_error_name(arguments);
    case ID_cuGetErrorString:
        return get_error_string(arguments);
    default:
        return entry_points[id].check(arguments);
    }
}

static CUresult perform(trace_driver *driver, int id, const void *arguments) {
    const trace_driver *outer = self.driver;
    self.driver = driver;
    if (!driver->met) driver_meet(driver);
    CUresult result = dispatch(id, arguments);
    self.driver = outer;
    return result;
}

typedef struct {
    int id;
    trace_shard *shard;
    int is_selected;
    int outer_call; /* the shard's `calling` before, as when a callback makes this call */
    uint64_t start, duration;
    CUresult result;
    int injected, failed;
    const char *refusal;
    trace_call described;
} call;

/* A copy of cuload makes one of these calls in place of a mistake that it keeps from the driver. */
static int may_stand_for_another(int id) {
    return id == ID_cuDriverGetVersion || id == ID_cuDeviceGetCount;
}

static __attribute__((noinline)) void send(call *c) {
    trace_record record;
    record.start = c->start;
    record.duration = c->duration;
    record.process = self.process;
    record.thread = self.thread;
    record.function = (uint16_t)c->id;
    record.kind = c->injected ? RECORD_INJECTED : RECORD_CALL;

    c->described.succeeded = c->result == CUDA_SUCCESS;
    text arguments = {record.text, record.text + ARGUMENTS_SIZE};
    format_arguments(&arguments, &c->described);
    text result = {arguments.next, arguments.next + RESULT_SIZE};
    format_enum(&result, RESULT_TYPE, c->result);
    text refusal = {result.next, result.next + REFUSAL_SIZE};
    if (c->refusal) put(&refusal, c->refusal);
    if (c->refusal && may_stand_for_another(c->id))
        put(&refusal, "; or the program's cuload refused another call: see it with CULOAD_DEBUG=1");
    record.arguments = (uint16_t)(arguments.next - record.text);
    record.result = (uint16_t)(result.next - arguments.next);
    record.refusal = (uint16_t)(refusal.next - result.next);
    queue_send(&record, c->failed);
}

static int is_shared(const trace_shard *shard) {
    return shard == &session->shards[SHARDS - 1];
}

/* An atomic addition would be a tenth of what --summary costs, so only a shared shard gets one. */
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

static void forget_parent(void) {
    self.thread = 0;
    inject_restart_count();
}

static void meet_self(void) {
    static atomic_flag watching_forks = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&watching_forks)) libc_after_fork(forget_parent);
    uint64_t earlier = session->threads++;
    self.shard = &session->shards[earlier < SHARDS ? earlier : SHARDS - 1];
    self.process = getpid();
    self.thread = thread_id();
    if (is_shared(self.shard)) return;
    self.shard->process = self.process;
    self.shard->thread = self.thread;
}

static void begin(call *c, int id, const void *arguments) {
    if (!self.thread) meet_self();
    c->id = id;
    c->shard = self.shard;
    c->is_selected = session->selected[id] != 0;
    if (!c->is_selected) return;
    if (session->recording) {
        c->described.fields = entry_points[id].fields;
        c->described.arguments = arguments;
        format_before(&c->described);
    }
    c->outer_call = c->shard->calling;
    if (!is_shared(c->shard)) c->shard->calling = CALLING_FIRST_ID + id;
    c->start = trace_now();
}

static void end(call *c) {
    c->duration = c->is_selected ? trace_now() - c->start : 0;
    if (c->is_selected && !is_shared(c->shard)) c->shard->calling = c->outer_call;
    int is_answer = c->result == CUDA_ERROR_NOT_READY && trace_functions[c->id].is_query;
    c->failed = c->injected || (c->result != CUDA_SUCCESS && !is_answer);
    c->refusal = c->failed && !c->injected ? cuload_take_error(c->result) : NULL;
    if (session->counting) count(c);
    if (session->recording && c->is_selected && (c->failed || !session->only_failed)) send(c);
}

static CUresult trace(trace_driver *driver, int id, const void *arguments) {
    /* A library under the driver's name may pass calls on to another. They count once. */
    if (self.driver && self.driver != driver) return perform(driver, id, arguments);
    call c;
    begin(&c, id, arguments);
    int error = session->injection_count ? inject_error(id) : 0;
    c.injected = error != 0;
    c.result = error ? (CUresult)error : perform(driver, id, arguments);
    end(&c);
    return c.result;
}
