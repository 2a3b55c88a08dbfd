/* The probe's commands on Linux: what awkward host processes do. */
#define _GNU_SOURCE
#include "probe.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

/* The constructors of the fake driver and of the plugin call this. */
static void (*in_constructor)(void);
void host_constructor_hook(void) {
    void (*action)(void) = __atomic_exchange_n(&in_constructor, NULL, __ATOMIC_ACQ_REL);
    if (action) action();
}

static int map(const char *path) {
    return dlopen(path, RTLD_NOW) != NULL;
}

static int is_mapped(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    return library && dlclose(library) == 0;
}

static int is_global(const char *symbol) {
    return dlsym(RTLD_DEFAULT, symbol) != NULL;
}

static int dlerror_pending(UNUSED const char *argument) {
    return dlerror() != NULL;
}

static int init_in_child(UNUSED const char *argument) {
    int status;
    pid_t child = fork();
    if (child == 0) _exit(cuInit(0));
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

enum { THREADS = 64 };
static pthread_barrier_t start;
static const char *shared_argument;

/* Runs `body` on many threads at once, with small stacks. Returns how many returned non-NULL. */
static int on_threads(void *(*body)(void *), const char *argument) {
    pthread_t threads[THREADS];
    pthread_attr_t small;
    int count = 0;
    shared_argument = argument;
    pthread_attr_init(&small);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    pthread_attr_setstacksize(&small, 32768);
#endif
    pthread_barrier_init(&start, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], &small, body, (void *)i) != 0) abort();
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        if (result) count++;
    }
    return count;
}

static void dawdle(void) {
    usleep(100000);
}

static void *first_call(UNUSED void *index) {
    pthread_barrier_wait(&start);
    int status = cuInit(0);
    int explained = status == CUDA_SUCCESS || strstr(cuload_last_error(), "libcuda.so.1");
    return (void *)(uintptr_t)(explained && status == strtol(shared_argument, NULL, 10));
}

static int race_expecting(const char *status) {
    in_constructor = dawdle;
    return on_threads(first_call, status);
}

/* Each thread asks for one of two files, PREFIX0 and PREFIX1. */
static void *load_one_of_two(void *index) {
    char path[1024];
    snprintf(path, sizeof path, "%s%d", shared_argument, (int)((uintptr_t)index % 2));
    pthread_barrier_wait(&start);
    return (void *)(uintptr_t)(cuload_load(path) == CUDA_SUCCESS);
}

static int race_two_drivers(const char *prefix) {
    return on_threads(load_one_of_two, prefix);
}

static void *no_symbols(UNUSED const char *symbol, UNUSED void *user) {
    return NULL;
}

static void *mock_with_one_of_two(void *index) {
    pthread_barrier_wait(&start);
    CUresult status = cuload_load_with(no_symbols, (void *)((uintptr_t)index % 2));
    return (void *)(uintptr_t)(status == CUDA_SUCCESS);
}

static int race_two_mocks(UNUSED const char *argument) {
    return on_threads(mock_with_one_of_two, NULL);
}

/* A message made of two failures would have the marks of both. */
static void *retry_and_read(void *index) {
    const char *path = (uintptr_t)index % 2 ? "/AAAAAAAAAAAAAAAAAAAAAAAA" : "/BBBBBBBBBBBBBBBBBBBB";
    pthread_barrier_wait(&start);
    for (int i = 0; i < 200; i++) {
        cuload_load(path);
        if (cuInit(0) != CUDA_ERROR_SHARED_OBJECT_INIT_FAILED) return NULL;
        const char *message = cuload_last_error();
        if (!*message || (strstr(message, "AA") && strstr(message, "BB"))) return NULL;
    }
    return &start;
}

static int race_retries(UNUSED const char *argument) {
    cuload_load("/nonexistent");
    return on_threads(retry_and_read, NULL);
}

static sem_t constructing;
static int constructor_status = -1;

static void init_slowly(void) {
    sem_post(&constructing);
    dawdle();
    constructor_status = cuInit(0);
}

static int init_from_driver_constructor(UNUSED const char *argument) {
    sem_init(&constructing, 0, 0);
    in_constructor = init_slowly;
    int status = cuInit(0);
    return status ? status : constructor_status;
}

static void *open_plugin(void *path) {
    return dlopen(path, RTLD_NOW);
}

/* The plugin's constructor holds the system loader's lock when it makes its call. */
static int init_during_plugin_constructor(const char *plugin) {
    pthread_t thread;
    sem_init(&constructing, 0, 0);
    in_constructor = init_slowly;
    pthread_create(&thread, NULL, open_plugin, (void *)plugin);
    sem_wait(&constructing);
    int status = cuInit(0);
    pthread_join(thread, NULL);
    return status ? status : constructor_status;
}

static int call_plugin(const char *path, const char *symbol, int unload) {
    void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    int result = ((int (*)(void))(uintptr_t)dlsym(plugin, symbol))();
    if (unload) dlclose(plugin);
    return result;
}

static int plugin_init(const char *path) {
    return call_plugin(path, "plugin_init", 0);
}

static int plugin_mock(const char *path) {
    return call_plugin(path, "plugin_mock", 0);
}

static int plugin_init_and_unload(const char *path) {
    return call_plugin(path, "plugin_init", 1);
}

int call_in_sandbox(const char *argument);

const command platform_commands[] = {
#define COMMAND(name) {#name, name}
    COMMAND(map),
    COMMAND(is_mapped),
    COMMAND(is_global),
    COMMAND(dlerror_pending),
    COMMAND(init_in_child),
    COMMAND(race_expecting),
    COMMAND(race_two_drivers),
    COMMAND(race_two_mocks),
    COMMAND(race_retries),
    COMMAND(init_from_driver_constructor),
    COMMAND(init_during_plugin_constructor),
    COMMAND(plugin_init),
    COMMAND(plugin_mock),
    COMMAND(plugin_init_and_unload),
    COMMAND(call_in_sandbox),
    {0}};
