/* What generate.py writes from the model of a library, and what the sweep is told of it. */
#ifndef CALLS_H
#define CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void (*Address)(void);

typedef void *(*Lookup)(const char *symbol, void *user);

/* The pair's own functions. */
typedef struct {
    int (*load_with)(Lookup lookup);
    void *(*symbol)(const char *name);
    const char *(*last_error)(void);
    const char *(*take_error)(int code);
} Loader;

extern const Loader loader;

/* The library that is swept. Each has a folder beside this file, which defines this. */
typedef struct {
    const char *name;
    int (*version)(void);
    /* In the parent, whose children inherit what it makes. */
    void (*prepare)(void);
    /* In each worker, if given. False if there is no GPU. */
    bool (*start)(void);
    /* After each call. False if the worker is spoilt. Without this, each call that reaches a
     * started library has a process of its own. */
    bool (*settle)(void);
    /* For a dry run, if `dry_call` will not do for every symbol. */
    Lookup dry_library;
} Subject;

extern const Subject subject;

enum { MAX_KNOBS = 24 };

/* An entry point with valid arguments. A knob is an argument or member that can be zeroed. */
typedef struct {
    const char *symbol;
    int scenario;
    Address checked; /* cuload's function */
    /* Bit n of `zeroed` zeroes knob n. */
    int (*make)(Address function, uint32_t zeroed);
    int pointers; /* The first knobs are the pointers. */
    int count;
    const char *knobs[MAX_KNOBS];
} Call;

extern const Call calls[];
extern const size_t call_count;

/* Called by `make` once the arguments stand. */
void about_to_call(void);

/* Called instead, where the machine cannot make an argument. Does not return. */
_Noreturn void leave_out(const char *failed);

/* Whether the library is one that does nothing, and whether the sweep leaves it unstarted. */
extern bool dry, cold;

/* Any function of a dry library: it fails the call in hand, so that cuload gives its reason. */
int dry_call(void);

bool is_in_hand(const char *name);

/* A call with one NULL, and what the rules say comes of it. */
typedef struct {
    const char *symbol;
    const char *pointer;
    int expected;
    bool fatal;
    bool ranged; /* The check goes through an array. A NULL in one is its element 1. */
    int (*make)(int which);
    int which;
} Provocation;

extern const Provocation provocations[];
extern const size_t provocation_count;

/* Points the pointer at `variable` to zeroed memory. */
void give_room(const void *variable);

/* Makes the call, and holds its code and cuload's message to the rules. */
void expect_refusal(const Provocation *it, int code);

#endif
