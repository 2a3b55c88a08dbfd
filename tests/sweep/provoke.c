/* Every check that a library's rules give, provoked in its compiled loader, over a mock. */
#include "calls.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

enum { ROOMS = 64, ROOM_SIZE = 1024 };

void give_room(const void *variable) {
    static _Alignas(128) char rooms[ROOMS][ROOM_SIZE];
    static int used;
    void *room = memset(rooms[used++ % ROOMS], 0, ROOM_SIZE);
    memcpy((void *)variable, (void *)&room, sizeof room);
}

void expect_refusal(const Provocation *it, int code) {
    char start[200];
    (void)snprintf(start, sizeof start, "%s: %s must not be NULL", it->symbol, it->pointer);
    cr_expect_eq(it->make(it->which), code, "%s", start);
    const char *message = loader.take_error(code);
    cr_assert_not_null(message, "%s", start);
    cr_expect_eq(strncmp(message, start, strlen(start)), 0, "\"%s\" for \"%s\"", message, start);
    cr_expect_eq(strstr(message, " (i = ") != NULL, it->ranged, "%s", message);
    if (strstr(it->pointer, "[i]")) cr_expect_not_null(strstr(message, " (i = 1)"), "%s", message);
}

static int mock_calls;

static int count_call(void) {
    mock_calls++;
    return 0;
}

static void *look_up(const char *symbol, void *user) {
    (void)symbol, (void)user;
    return (void *)(uintptr_t)count_call;
}

Test(mock, required_null_is_refused_by_name_and_any_other_reaches_it) {
    cr_assert_eq(loader.load_with(look_up), 0);
    cr_assert_gt(provocation_count, 0);
    for (const Provocation *it = provocations; it < provocations + provocation_count; it++) {
        mock_calls = 0;
        if (it->expected)
            expect_refusal(it, it->expected);
        else
            cr_expect_eq(it->make(it->which), 0, "%s: %s", it->symbol, it->pointer);
        cr_expect_eq(mock_calls, !it->expected, "%s: %s", it->symbol, it->pointer);
    }
}
