/* calls ROUTE.so...: the cost of a call by each route, on one thread and on many. The first route
 * is the baseline. Routes take turns, and each figure is the median of the ratios within a turn. */

#include "route.h"

#include "clock.h"
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void require(int result) {
    if (result != 0) errx(EXIT_FAILURE, "a call failed with %d", result);
}

/* Gives LIBRARY_PATH, LIBRARY_VERSION, create_objects, and start, which is 0 for want of a GPU. */
#include "timed_objects.h"
#ifndef SETTLE
#  define ENTER_THREAD() (void)0
#  define SETTLE(objects) (void)0
#endif

enum { BASELINE = 0, MAX_ROUTES = 8, MAX_THREADS = 8, TURNS = 101 };

#define CASE(name, repeats, needs_gpu, ...) {#name, repeats, needs_gpu},
static const struct {
    const char *name;
    long count;
    int needs_gpu;
} cases[] = {CASES(CASE)};

static int route_count;
static void *routes[MAX_ROUTES];
static int started;

/* The case at hand. */
static bench_loop *loops[MAX_ROUTES];
static long count;
static pthread_barrier_t together;

typedef struct {
    pthread_t thread;
    bench_objects objects;
    double times[TURNS][MAX_ROUTES];
} worker;

static void *work(void *argument) {
    worker *self = argument;
    if (started) ENTER_THREAD();
    for (int turn = 0; turn < TURNS; turn++) {
        for (int step = 0; step < route_count; step++) {
            int route = (turn + step) % route_count;
            if (!loops[route]) continue;
            loops[route](&self->objects, 2);
            if (started) SETTLE(&self->objects);
            pthread_barrier_wait(&together);
            double begin = nanoseconds();
            int results = loops[route](&self->objects, count);
            self->times[turn][route] = (nanoseconds() - begin) / (double)count;
            if (started) require(results);
        }
    }
    return NULL;
}

static int ascending(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    if (left == right) return 0;
    return left < right ? -1 : 1;
}

/* Of one route's times: as they are for the baseline, and relative to it for the others. */
static double median(const worker *workers, int threads, int route) {
    double values[MAX_THREADS * TURNS];
    size_t size = 0;
    for (int i = 0; i < threads; i++) {
        for (int turn = 0; turn < TURNS; turn++) {
            const double *times = workers[i].times[turn];
            values[size++] = route == BASELINE ? times[route] : times[route] / times[BASELINE];
        }
    }
    qsort(values, size, sizeof *values, ascending);
    return values[size / 2];
}

static void measure(const char *name, worker *workers, int threads) {
    pthread_barrier_init(&together, NULL, (unsigned)threads);
    for (int i = 0; i < threads; i++)
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&together);

    printf("%-24s %7d %9.1f ns", name, threads, median(workers, threads, BASELINE));
    for (int route = BASELINE + 1; route < route_count; route++) {
        if (loops[route])
            printf(" %11.3fx", median(workers, threads, route));
        else
            printf(" %12s", "-");
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    static worker workers[MAX_THREADS];
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    int many = cores < MAX_THREADS ? (int)cores : MAX_THREADS;

    if (!LIBRARY_PATH()) errx(EXIT_FAILURE, "no " SONAME);
    /* Before cuInit reserves its address space, which would leave some routes next to the driver
     * and others far from it. A far jump costs more on some processors. */
    for (; route_count < argc - 1 && route_count < MAX_ROUTES; route_count++) {
        routes[route_count] = dlopen(argv[route_count + 1], RTLD_NOW);
        if (!routes[route_count]) errx(EXIT_FAILURE, "%s", dlerror());
    }
    started = start();
    for (int i = 0; started && i < many; i++)
        create_objects(&workers[i].objects);
    if (!started) puts("So these calls only reach the library's test that it is initialised.");

    printf("Version %d, %s\n%-24s %7s", LIBRARY_VERSION(), LIBRARY_PATH(), "Call", "Threads");
    for (int route = 0; route < route_count; route++) {
        const char *file = strrchr(argv[route + 1], '/') + 1;
        printf(" %12.*s", (int)strcspn(file, "."), file);
    }
    putchar('\n');

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char symbol[64];
        if (cases[i].needs_gpu && !started) {
            printf("%-24s skipped: needs a GPU\n", cases[i].name);
            continue;
        }
        snprintf(symbol, sizeof symbol, "loop_%s", cases[i].name);
        for (int route = 0; route < route_count; route++)
            loops[route] = (bench_loop *)(uintptr_t)dlsym(routes[route], symbol);
        count = cases[i].count;
        measure(cases[i].name, workers, 1);
        measure(cases[i].name, workers, many);
    }
    return EXIT_SUCCESS;
}
