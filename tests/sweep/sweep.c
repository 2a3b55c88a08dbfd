/* Passes NULL for each pointer in turn, to the bare library and through cuload.
 *
 *     sweep SECONDS [PREFIX...]   for at most that long; only symbols with a PREFIX
 *     sweep cold                  without starting the library, and so without a GPU
 *     sweep dry                   through cuload alone, over a library that does nothing
 *
 * One line per case: symbol, scenario, what was zeroed, the library's answer, cuload's answer, and
 * cuload's message if it refused, or why the case was left out.
 * A dry run gives "reached" or "spared" for the library's answer. answers.py judges the lines.
 */
#define _GNU_SOURCE
#include "calls.h"

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 10, MAX_CASES = 1 << 16, PATIENCE = 20, PATIENCE_AFTER_CRASH = 3 };
enum { BARE, CHECKED, ROUTES };
enum { FINISHED, NO_GPU, REPLACE_ME }; /* How a worker exits. */

typedef struct {
    char answer[8]; /* A code, with "!" if it spoilt the context; "crash", "hang" or "absent". */
    char message[248];
} Outcome;

typedef struct {
    const Call *call;
    uint32_t zeroed;
    Outcome outcomes[ROUTES];
} Case;

typedef struct {
    pid_t pid;
    size_t next;      /* The case in hand, from which a replacement goes on. */
    size_t end;       /* The end of its call's cases. */
    Outcome *pending; /* What a death is to be blamed on. */
} Worker;

/* Shared with the workers. */
static struct {
    atomic_size_t unclaimed;
    size_t count;
    Worker workers[WORKERS];
    Case cases[MAX_CASES];
} *shared;

bool dry, cold;

/* Cases */

static void note(Outcome *outcome, const char *answer) {
    (void)snprintf(outcome->answer, sizeof outcome->answer, "%s", answer);
}

static void add_case(const Call *call, uint32_t zeroed) {
    for (size_t i = shared->count; i > 0 && shared->cases[i - 1].call == call; i--)
        if (shared->cases[i - 1].zeroed == zeroed) return;
    if (shared->count == MAX_CASES) abort();
    shared->cases[shared->count++] = (Case){.call = call, .zeroed = zeroed};
}

/* A NULL that is refused alone may be accepted beside a zero count, or beside another NULL. */
static void add_cases(const Call *call) {
    const uint32_t all = (1U << call->count) - 1, numbers = all >> call->pointers << call->pointers;
    add_case(call, 0);
    for (int pointer = 0; pointer < call->pointers; pointer++) {
        add_case(call, 1U << pointer);
        for (int other = 0; other < call->count; other++)
            add_case(call, 1U << pointer | 1U << other);
        add_case(call, 1U << pointer | numbers);
    }
    add_case(call, all & ~numbers);
    add_case(call, all);
}

static void print_case(const Case *it) {
    printf("%s\t%d\t", it->call->symbol, it->call->scenario);
    for (int knob = 0, printed = 0; knob < it->call->count; knob++)
        if (it->zeroed >> knob & 1) printf(printed++ ? ",%s" : "%s", it->call->knobs[knob]);
    const Outcome *checked = &it->outcomes[CHECKED];
    printf("\t%s\t%s\t%s\n", it->outcomes[BARE].answer, checked->answer, checked->message);
}

/* A worker. Starting the driver takes most of a second, so its worker outlives a crash for as
 * long as that call's cases last, and what then kills it is tried again by its replacement. */

enum { CRASHED = 1, LEFT_OUT }; /* How a call fails to come back. */

static _Thread_local bool calling;
static sigjmp_buf recovery;
static const char *symbol;
static Outcome *in_hand;

static void on_fault(int number) {
    if (calling) siglongjmp(recovery, CRASHED);
    (void)signal(number, SIG_DFL);
}

void about_to_call(void) {
    /* This failure takes the place of any earlier message of the function in hand. */
    loader.load_with(NULL);
    calling = true;
}

void leave_out(const char *failed) {
    (void)snprintf(in_hand->message, sizeof in_hand->message, "%s", failed);
    siglongjmp(recovery, LEFT_OUT);
}

bool is_in_hand(const char *name) {
    return strcmp(symbol, name) == 0;
}

static bool reached;

int dry_call(void) {
    enum { UNKNOWN_ERROR = 999 };
    reached |= calling;
    return calling ? UNKNOWN_ERROR : 0;
}

static void *dry_library(const char *name, void *user) {
    return subject.dry_library ? subject.dry_library(name, user) : (void *)(uintptr_t)dry_call;
}

static Address address_of(const Call *call, int route) {
    if (dry) return route == CHECKED ? call->checked : NULL;
    Address bare = (Address)(uintptr_t)loader.symbol(call->symbol);
    return bare && route == CHECKED ? call->checked : bare;
}

static bool settle(void) {
    return !subject.settle || subject.settle();
}

/* Returns false after a crash. */
static bool attempt(const Case *it, Address function, Outcome *outcome) {
    symbol = it->call->symbol;
    in_hand = outcome;
    switch (sigsetjmp(recovery, 1)) {
    case LEFT_OUT:
        note(outcome, "absent");
        if (!settle()) _exit(REPLACE_ME);
        return true;
    case CRASHED:
        calling = false;
        note(outcome, "crash");
        alarm(PATIENCE_AFTER_CRASH);
        if (!settle()) _exit(REPLACE_ME);
        return false;
    default:
        break;
    }
    const int result = it->call->make(function, it->zeroed);
    calling = false;
    const char *message = loader.last_error();
    if (strncmp(message, symbol, strlen(symbol)) == 0 && message[strlen(symbol)] == ':')
        (void)snprintf(outcome->message, sizeof outcome->message, "%s", message);
    const bool spoilt = !settle();
    (void)snprintf(outcome->answer, sizeof outcome->answer, "%d%s", result, spoilt ? "!" : "");
    const bool reusable = dry || cold || subject.settle;
    if (spoilt || !reusable) _exit(REPLACE_ME);
    return true;
}

static bool claim_call(Worker *worker) {
    size_t first = shared->unclaimed, end = 0;
    do {
        if (first == shared->count) return false;
        for (end = first;
             end < shared->count && shared->cases[end].call == shared->cases[first].call;)
            end++;
    } while (!atomic_compare_exchange_weak(&shared->unclaimed, &first, end));
    worker->next = first, worker->end = end;
    return true;
}

static int work(Worker *worker) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!cold && subject.start && !subject.start()) return NO_GPU;
    if (subject.settle) sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    bool crashed = false;
    while (worker->next < worker->end || (!crashed && claim_call(worker))) {
        Case *it = &shared->cases[worker->next];
        for (int route = 0; route < ROUTES; route++) {
            Outcome *outcome = &it->outcomes[route];
            Address function = address_of(it->call, route);
            if (!function) note(outcome, "absent");
            if (*outcome->answer) continue;
            worker->pending = crashed ? NULL : outcome;
            alarm(crashed ? PATIENCE_AFTER_CRASH : PATIENCE);
            crashed |= !attempt(it, function, outcome);
        }
        if (dry) note(&it->outcomes[BARE], reached ? "reached" : "spared");
        reached = false;
        worker->next++;
    }
    return crashed ? REPLACE_ME : FINISHED;
}

/* The parent, which never starts the driver: a child of a process that has cannot use it. */

static void start(Worker *worker) {
    worker->pending = NULL;
    pid_t pid = fork();
    if (pid == 0) _exit(work(worker));
    worker->pid = pid;
}

static bool supervise(time_t deadline) {
    int running = dry ? 1 : WORKERS, status = 0;
    for (int i = 0; i < running; i++)
        start(&shared->workers[i]);
    while (running > 0 && time(NULL) < deadline) {
        const pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid <= 0) {
            usleep(2000);
            continue;
        }
        Worker *worker = shared->workers;
        while (worker < shared->workers + WORKERS && worker->pid != pid)
            worker++;
        if (worker == shared->workers + WORKERS) continue; /* a child of the subject's */
        if (WIFEXITED(status) && WEXITSTATUS(status) == NO_GPU) {
            (void)fputs("sweep: the library found no GPU to use\n", stderr);
            return false;
        }
        if (WIFSIGNALED(status) && worker->pending && !*worker->pending->answer)
            note(worker->pending, WTERMSIG(status) == SIGALRM ? "hang" : "crash");
        if (WIFEXITED(status) && WEXITSTATUS(status) == FINISHED)
            running--;
        else
            start(worker);
    }
    if (running > 0) (void)fputs("sweep: out of time\n", stderr);
    return running == 0;
}

static bool wanted(const char *name, char **prefixes) {
    for (char **prefix = prefixes; *prefix; prefix++)
        if (strncmp(name, *prefix, strlen(*prefix)) == 0) return true;
    return !*prefixes;
}

int main(int argc, char **argv) {
    dry = argc > 1 && strcmp(argv[1], "dry") == 0;
    cold = argc > 1 && strcmp(argv[1], "cold") == 0;
    const long seconds = dry || cold ? 600 : strtol(argc > 1 ? argv[1] : "0", NULL, 10);
    if (seconds <= 0) {
        (void)fputs("usage: sweep SECONDS|cold|dry [PREFIX...]\n", stderr);
        return 2;
    }
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) abort();
    for (size_t i = 0; i < call_count; i++)
        if (wanted(calls[i].symbol, argv + 2)) add_cases(&calls[i]);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (dry) loader.load_with(dry_library);
    subject.prepare();
    const bool whole = supervise(time(NULL) + seconds);
    printf("# %s %d\n", subject.name, dry ? 0 : subject.version());
    for (size_t i = 0; i < shared->count; i++)
        print_case(&shared->cases[i]);
    return !whole;
}
