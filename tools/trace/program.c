/* Runs the program so that, to whoever started the launcher, the two are as one process. */

#define _GNU_SOURCE
#include "launcher.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_BY_SIGNAL = 128 }; /* plus its number, as a shell has it */
enum { DESCRIPTORS_TO_CHECK = 1024 };
enum { PATIENCE = 2 }; /* seconds that a reader has to take the rest of an interrupted trace */

static pid_t child;
static sigset_t relayed, inherited_mask;

/* The program is reaped last of all, so that no other process can have its id. */
static int child_has(int state) {
    siginfo_t found = {0};
    waitid(P_PID, (id_t)child, &found, state | WNOWAIT);
    return found.si_pid != 0;
}

static void take_default_action(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

static _Noreturn void die_of(int number) {
    prctl(PR_SET_DUMPABLE, 0); /* or the launcher's core would replace the program's */
    take_default_action(number);
    _exit(EXIT_BY_SIGNAL + number); /* the first process of a container cannot kill itself */
}

static void forward(int number, int to_group, int from_kernel) {
    if (from_kernel && number == SIGXCPU) return; /* that is about the launcher's own time */
    pid_t group = getpgid(child);
    /* Untraced, the group that the program has made would be the one that the launcher leads. */
    int own_group = group == child && getpgrp() == getpid();
    /* A terminal means the group alone. `timeout` also means its child, wherever that has gone. */
    int is_settled = to_group && (group == getpgrp() || from_kernel);
    if (own_group && (to_group || number == SIGCONT))
        kill(-child, number);
    else if (!is_settled)
        kill(child, number);
}

/* A first Ctrl-C is for the program alone: the user may still be paging through the trace. */
static int asks_to_end(int number, int from_kernel) {
    static int ctrl_c_count;
    if (number == SIGINT && from_kernel) return ++ctrl_c_count > 1;
    return number == SIGTERM || number == SIGINT;
}

/* Each of SIGTSTP and SIGCONT cancels the other. Sending the earlier would discard the later. */
static int is_cancelled(int number) {
    sigset_t pending;
    sigpending(&pending);
    if (number == SIGTSTP) return sigismember(&pending, SIGCONT);
    return number == SIGCONT && sigismember(&pending, SIGTSTP);
}

/* The launcher stops once the program has, which may first restore the terminal, or decline. It
 * does not follow a stop that was sent to the program alone, since nobody would continue it. */
static void follow_suspension(int number) {
    static int asked;
    static time_t asked_at;
    if (number == SIGTSTP || number == SIGCONT) asked = number == SIGTSTP;
    if (number == SIGTSTP) asked_at = time(NULL);
    if (!asked || !child_has(WSTOPPED | WEXITED | WNOHANG)) return;
    asked = 0;
    if (program_wait(0)) {
        if (time(NULL) - asked_at > PATIENCE) return; /* the program declined long ago */
        sleep(PATIENCE); /* the launcher ends meanwhile, unless a stopped pager holds it up */
    }
    if (!is_cancelled(SIGTSTP)) take_default_action(SIGTSTP);
}

/* A thread, since whoever reads the trace may hold up the main one for ever. */
static void *relay(void *unused) {
    int ending_signal = 0;
    (void)unused;
    while (!ending_signal || !program_wait(0)) {
        siginfo_t about;
        int number = sigwaitinfo(&relayed, &about);
        int is_relayed = number > 0 && number != SIGCHLD;
        int to_group = is_relayed && witness_saw(&about);
        if (is_cancelled(number)) continue;
        if (is_relayed && about.si_pid != child) {
            forward(number, to_group, about.si_code == SI_KERNEL);
            if (asks_to_end(number, about.si_code == SI_KERNEL)) ending_signal = number;
        }
        follow_suspension(number);
    }
    sleep(PATIENCE);
    die_of(ending_signal);
}

/* The terminal stops the launcher together with the program if either uses it out of turn. */
static void start_relay(void) {
    pthread_t thread;
    sigdelset(&relayed, SIGTTIN);
    sigdelset(&relayed, SIGTTOU);
    pthread_sigmask(SIG_SETMASK, &relayed, NULL);
    errno = pthread_create(&thread, NULL, relay, NULL);
    if (errno) err(EXIT_TRACER_FAILED, "cannot start a thread");
}

/* The far end of a pipe must see it close when the program closes it. The launcher's own
 * descriptors are those that close on exec. */
static void close_inherited(void) {
    for (int fd = 0; fd < DESCRIPTORS_TO_CHECK; fd++)
        if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0) close(fd);
}

void program_prepare(void) {
    sigset_t too_large;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &too_large, &inherited_mask);
}

void program_start(char **command) {
    int failure[2], error = 0;
    pid_t launcher = getpid();
    sigfillset(&relayed);
    sigprocmask(SIG_BLOCK, &relayed, NULL);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    if (pipe2(failure, O_CLOEXEC) != 0) err(EXIT_TRACER_FAILED, "pipe");
    child = fork();
    if (child < 0) err(EXIT_TRACER_FAILED, "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != launcher) _exit(EXIT_TRACER_FAILED);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? EXIT_TRACER_FAILED : EXIT_CANNOT_RUN);
    }
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) > 0) {
        errno = error;
        err(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", command[0]);
    }
    close(failure[0]);
    close_inherited();
    witness_start(command);
    start_relay();
}

int program_wait(int block) {
    return child_has(WEXITED | (block ? 0 : WNOHANG));
}

void program_mirror_exit(int instead_of_success) {
    int status = 0;
    witness_stop();
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
    exit(status ? WEXITSTATUS(status) : instead_of_success);
}
