/* Programs to trace, chosen by the first argument. It links to a driver, or to the loader. */

#define _GNU_SOURCE
#include <cuload.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 8, CALLS = 5000 };

static void *count_up(void *unused) {
    CUdeviceptr memory;
    for (size_t size = 0; size < CALLS; size++)
        cuMemAlloc(&memory, size);
    return unused;
}

static int allocate(void) {
    CUdeviceptr memory = 0;
    CUresult result = cuMemAlloc(&memory, 4096);
    printf("%d %llx\n", result, memory);
    return 0;
}

static int threads_in_two_processes(void) {
    pthread_t threads[WORKERS];
    cuInit(0);
    pid_t child = fork();
    if (!child) cuInit(0);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, count_up, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    return child && waitpid(child, NULL, 0) != child;
}

static pid_t start_busy_child(void) {
    pid_t child = fork();
    while (!child && cuInit(0) == CUDA_SUCCESS)
        continue;
    return child;
}

static void end_child(pid_t child) {
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* Some of the children die while they write to the queue. */
static int kill_busy_children(void) {
    for (int i = 0; i < 60; i++) {
        pid_t child = start_busy_child();
        usleep(1000);
        end_child(child);
    }
    return allocate();
}

/* Likewise, some of the stops. Each time, this process makes a call that waits for its line. */
static int stop_busy_child(void) {
    pid_t child = start_busy_child();
    alarm(20);
    for (int i = 0; i < 200; i++) {
        usleep(200);
        kill(child, SIGSTOP);
        waitpid(child, NULL, WUNTRACED);
        cuInit(1);
        kill(child, SIGCONT);
    }
    end_child(child);
    return allocate();
}

static void call_from_handler(int number) {
    cuInit((unsigned)number); /* NOLINT(bugprone-signal-handler): as careless programs do */
}

static int interrupted(void) {
    signal(SIGALRM, call_from_handler);
    ualarm(100, 100);
    for (int i = 0; i < 20; i++)
        count_up(NULL);
    return 0;
}

static int show_errno(void) {
    errno = ENOTTY;
    cuGraphGetNodes((CUgraph)1, NULL, &(size_t){0});
    cuInit(1);
    int untouched = errno == ENOTTY;
    cuCtxSynchronize();
    printf("%d %d\n", untouched, errno == EDOM);
    return 0;
}

static int load_by_short_name(void) {
    CUmodule module = NULL;
    return (int)cuModuleLoad(&module, "short");
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "threads") == 0) return threads_in_two_processes();
    if (strcmp(what, "kill") == 0) return kill_busy_children();
    if (strcmp(what, "stop") == 0) return stop_busy_child();
    if (strcmp(what, "interrupted") == 0) return interrupted();
    if (strcmp(what, "errno") == 0) return show_errno();
    if (strcmp(what, "string") == 0) return load_by_short_name();
    return allocate();
}
