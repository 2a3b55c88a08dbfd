/* pair FAKE SCENARIO [SYMBOL]: one scenario for any ready pair, over its recording fake. It needs
 * no Criterion, so it runs on every target. It prints what the test has still to judge. */
#include "fake.h"

#include <stdio.h>
#include <string.h>

#define EXPECT(condition, subject)                                                                 \
    if (!(condition)) exit(fprintf(stderr, "%s: not so: %s\n", subject, #condition) != 0)

static const char *path;

static void expect_intact(fake_state *fake, size_t index, unsigned round) {
    unsigned long before = fake->calls;
    fake->result = (fake_status)(round * (1000 + index));
    const char *wrong = fake_round_trip(fake, index, round * 7919 + (unsigned)index);
    EXPECT(!wrong, fake_symbol(index));
    EXPECT(fake->calls == before + 1, fake_symbol(index));
}

/* The loader gives `code` itself, and so has a message for it, once. */
static void expect_failure(size_t index, fake_status code) {
    fake_call sent;
    EXPECT(fake_call_with(&sent, index, 1) == code, fake_symbol(index));
    EXPECT(OWN(take_error)(code) && !OWN(take_error)(code), fake_symbol(index));
}

static void every_function(void) {
    fake_state *fake = fake_open(path);
    EXPECT(OWN(load)(path) == 0, OWN(last_error)());
    for (unsigned round = 0; round < 3; round++)
        for (size_t i = 0; i < fake_symbol_count; i++)
            expect_intact(fake, i, round);
    for (size_t i = 0; i < fake_symbol_count; i++)
        EXPECT(OWN(symbol)(fake_symbol(i)) == fake_find(path, fake_symbol(i)), fake_symbol(i));
    EXPECT(!OWN(has)("malloc") && !OWN(has)("") && !OWN(has)(NULL), "what is not the library's");
    EXPECT(!OWN(take_error)(FAKE_NO_FUNCTION), "a code that the library gave");
    printf("%d\n", OWN(resolve_all)());
}

static void no_library(void) {
    EXPECT(OWN(load)("/nonexistent") == FAKE_NO_LIBRARY, "load");
    for (size_t i = 0; i < fake_symbol_count; i++)
        if (!fake_describes(i)) expect_failure(i, FAKE_NO_LIBRARY);
    EXPECT(!OWN(resolve_all)() && !OWN(symbol)(fake_symbol(0)), "questions");
    puts(OWN(last_error)());
    EXPECT(OWN(load)(path) == 0, OWN(last_error)());
    expect_intact(fake_open(path), 0, 1);
}

static void *all_but(const char *symbol, void *lacking) {
    return strcmp(symbol, (const char *)lacking) == 0 ? NULL : fake_find(path, symbol);
}

/* The function's other ABIs stay, and would answer if a suffix were ever substituted. */
static void one_missing(char *lacking) {
    fake_state *fake = fake_open(path);
    EXPECT(OWN(load_with)(all_but, lacking) == 0, OWN(last_error)());
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < fake_symbol_count; i++) {
            int missing = strcmp(fake_symbol(i), lacking) == 0;
            EXPECT(OWN(has)(fake_symbol(i)) == !missing, fake_symbol(i));
            if (missing)
                expect_failure(i, FAKE_NO_FUNCTION);
            else
                expect_intact(fake, i, round);
        }
        EXPECT((size_t)OWN(resolve_all)() == fake_symbol_count - 1, lacking);
    }
    puts(OWN(last_error)());
    EXPECT(OWN(load)(path) != 0, "a second library");
}

int main(int argc, char **argv) {
    EXPECT(argc >= 3, "usage");
    path = argv[1];
    if (strcmp(argv[2], "every_function") == 0) every_function();
    if (strcmp(argv[2], "no_library") == 0) no_library();
    if (strcmp(argv[2], "one_missing") == 0) one_missing(argv[3]);
    return 0;
}
