#include "fake.h"

#include <string.h>

#ifdef _WIN32
#  include <windows.h>
#  define OPEN_AND_FIND(path, symbol) GetProcAddress(LoadLibraryA(path), symbol)
#else
#  include <dlfcn.h>
#  define OPEN_AND_FIND(path, symbol) dlsym(dlopen(path, RTLD_NOW), symbol)
#endif

enum { WORDS = 1024 };

typedef struct {
    fake_call sent;
    unsigned random;
    void *memory[WORDS]; /* every word points here, so no check can find a NULL at any depth */
} trip;

static unsigned next(trip *t) {
    t->random = t->random * 1103515245U + 12345U;
    return t->random >> 16;
}

static void choose_bytes(trip *t, void *argument, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)argument)[i] = (unsigned char)(next(t) | 1);
    fake_add(&t->sent, argument, size);
}

static void choose_pointer(trip *t, void *argument, size_t size) {
    void *pointer = (void *)&t->memory[next(t) % (WORDS / 2)];
    memcpy(argument, (void *)&pointer, size);
    fake_add(&t->sent, argument, size);
}

#define BYTES(argument) choose_bytes(t, (void *)&(argument), sizeof(argument))
#define POINTER(argument) choose_pointer(t, (void *)&(argument), sizeof(argument))

typedef struct {
    const char *symbol;
    fake_status (*call)(trip *);
    int describes;
} caller;

#include "fake_callers.inc"

const size_t fake_symbol_count = sizeof callers / sizeof *callers;

const char *fake_symbol(size_t index) {
    return callers[index].symbol;
}

int fake_describes(size_t index) {
    return callers[index].describes;
}

void *fake_find(const char *path, const char *symbol) {
    return (void *)(uintptr_t)OPEN_AND_FIND(path, symbol);
}

fake_state *fake_open(const char *path) {
    uintptr_t state = (uintptr_t)fake_find(path, "fake_thread_state");
    return state ? ((fake_state * (*)(void)) state)() : NULL;
}

fake_status fake_call_with(fake_call *sent, size_t index, unsigned seed) {
    trip t = {.random = seed};
    for (size_t i = 0; i < WORDS; i++)
        t.memory[i] = (void *)t.memory;
    fake_begin(&t.sent, callers[index].symbol);
    fake_status result = callers[index].call(&t);
    *sent = t.sent;
    return result;
}

const char *fake_round_trip(fake_state *state, size_t index, unsigned seed) {
    fake_call sent;
    fake_begin(&state->last, "nothing");
    fake_status result = fake_call_with(&sent, index, seed);

    if (strcmp(state->last.symbol, sent.symbol) != 0) return state->last.symbol;
    if (state->last.size != sent.size ||
        memcmp(state->last.arguments, sent.arguments, sent.size) != 0)
        return "other arguments";
    return callers[index].describes || result == state->result ? NULL : "another result";
}
