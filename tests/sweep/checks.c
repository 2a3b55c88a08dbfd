/* Every check that the rules give, provoked in the compiled loader. */
#include "calls.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

enum { ROOMS = 32, ROOM_SIZE = 1024 };

static int driver_calls;

void give_room(void *variable) {
    static _Alignas(128) char rooms[ROOMS][ROOM_SIZE];
    static int used;
    void *room = memset(rooms[used++ % ROOMS], 0, ROOM_SIZE);
    memcpy(variable, (void *)&room, sizeof room);
}

static CUresult count_call(void) {
    driver_calls++;
    return CUDA_SUCCESS;
}

static void *counting_driver(const char *symbol, void *user) {
    (void)symbol, (void)user;
    return (void *)(uintptr_t)count_call;
}

static void load(void) {
    cr_assert_eq(cuload_load_with(counting_driver, NULL), CUDA_SUCCESS);
}

TestSuite(checks, .init = load);

Test(checks, required_null_is_refused_by_name_before_the_driver) {
    size_t refused = 0;
    for (const Provocation *it = provocations; it < provocations + provocation_count; it++) {
        if (it->expected == CUDA_SUCCESS) continue;
        char start[200];
        (void)snprintf(start, sizeof start, "%s: %s must not be NULL", it->symbol, it->pointer);
        driver_calls = 0;
        cr_expect_eq(it->make(it->which), it->expected, "%s", start);
        cr_expect_eq(driver_calls, 0, "%s", start);
        cr_expect_eq(strncmp(cuload_last_error(), start, strlen(start)), 0, "\"%s\" for \"%s\"",
                     cuload_last_error(), start);
        refused++;
    }
    cr_expect_gt(refused, 0);
}

Test(checks, any_other_null_reaches_the_driver) {
    size_t passed = 0;
    for (const Provocation *it = provocations; it < provocations + provocation_count; it++) {
        if (it->expected != CUDA_SUCCESS) continue;
        driver_calls = 0;
        cr_expect_eq(it->make(it->which), CUDA_SUCCESS, "%s: %s", it->symbol, it->pointer);
        cr_expect_eq(driver_calls, 1, "%s: %s", it->symbol, it->pointer);
        passed++;
    }
    cr_expect_gt(passed, 0);
}
