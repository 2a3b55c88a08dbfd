/* stress LIBRARY SEED: 64 threads race to load the recording fake and to call every entry point. */
#include "fake.h"

#include <pthread.h>
#include <stdio.h>

enum { THREADS = 64 };
static pthread_barrier_t start;
static const char *library;
static unsigned seed;

static void fail(const char *symbol, const char *what) {
    fprintf(stderr, "%s: got %s\n", symbol, what);
    _Exit(EXIT_FAILURE);
}

static void *race(void *argument) {
    unsigned thread = (unsigned)(uintptr_t)argument;
    pthread_barrier_wait(&start);
    /* This call is what loads the library, so there is no record to compare it with yet. */
    fake_call sent;
    fake_call_with(&sent, 0, seed);
    if (*OWN(last_error)()) fail(fake_symbol(0), OWN(last_error)());
    fake_state *state = fake_open(library);
    if (thread == seed % THREADS && seed % 2) OWN(resolve_all)();
    /* Threads go in four packs, so that those of a pack meet at each empty slot. */
    size_t first = (size_t)seed * 31 + thread % 4 * fake_symbol_count / 4;
    for (size_t step = 0; step < fake_symbol_count; step++) {
        size_t i = (first + step) % fake_symbol_count;
        state->result = (fake_status)(1000 + i);
        const char *wrong = fake_round_trip(state, i, seed + thread);
        if (wrong) fail(fake_symbol(i), wrong);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    if (argc != 3) return EXIT_FAILURE;
    library = argv[1];
    seed = (unsigned)strtoul(argv[2], NULL, 10);
    pthread_barrier_init(&start, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, race, (void *)i) != 0)
            fail("pthread_create", "error");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", (int)fake_symbol_count);
    return 0;
}
