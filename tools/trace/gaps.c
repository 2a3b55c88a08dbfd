/* The session's list of what may have gone untraced.
 *
 * An entry holds a ticket that is never given out again, so whoever read the entry and then swaps
 * its ticket knows that it has not changed. This runs after vfork, and allocates nothing. */

#define _GNU_SOURCE
#include "session.h"

#include <string.h>

enum { FREE, BEING_WRITTEN, FIRST_TICKET };

/* The ticket of the first such gap, or FREE. */
static uint64_t find(trace_gap_kind kind, const char *name) {
    for (int i = 0; i < MOST_GAPS; i++) {
        uint64_t ticket = session->gap_tickets[i];
        const trace_gap *gap = &session->gaps[i];
        if (ticket >= FIRST_TICKET && gap->kind == kind && strncmp(gap->name, name, NAME_MAX) == 0)
            return ticket;
    }
    return FREE;
}

static uint64_t add(trace_gap_kind kind, const char *name) {
    for (int i = 0; i < MOST_GAPS; i++) {
        uint64_t state = FREE;
        if (!atomic_compare_exchange_strong(&session->gap_tickets[i], &state, BEING_WRITTEN))
            continue;
        session->gaps[i].kind = kind;
        strncpy(session->gaps[i].name, name, NAME_MAX);
        uint64_t ticket = ++session->gaps_opened * MOST_GAPS + (uint64_t)i;
        session->gap_tickets[i] = ticket;
        return ticket;
    }
    session->gaps_overflowed = 1;
    return FREE;
}

static int strike_off(uint64_t ticket) {
    return atomic_compare_exchange_strong(&session->gap_tickets[ticket % MOST_GAPS], &ticket, FREE);
}

/* Programs go by their file's name, since execvp and its like find the folder themselves. */
uint64_t gap_expect_program(const char *path) {
    return session && path ? add(GAP_PROGRAM, basename(path)) : FREE;
}

void gap_cancel(uint64_t ticket) {
    if (ticket != FREE) strike_off(ticket);
}

int gap_program_joined(const char *path) {
    for (uint64_t ticket; (ticket = find(GAP_PROGRAM, basename(path))) != FREE;)
        if (strike_off(ticket)) return 1;
    return 0;
}

void gap_note(trace_gap_kind kind, const char *name) {
    if (find(kind, name) == FREE) add(kind, name);
}

const trace_gap *gap_at(int index) {
    uint64_t ticket = session->gap_tickets[index];
    const trace_gap *gap = &session->gaps[index];
    return ticket >= FIRST_TICKET && find(gap->kind, gap->name) == ticket ? gap : NULL;
}
