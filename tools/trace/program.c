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
#include <unistd.h>

static pid_t child;
static int status;

static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGABRT, SIGWINCH};

static void die_of(int number) {
    prctl(PR_SET_DUMPABLE, 0); /* or the launcher's core would replace the program's */
    signal(number, SIG_DFL);
    raise(number);
}

static void forward(int number, siginfo_t *about, void *context) {
    static int asked;
    int saved = errno;
    siginfo_t end = {0};
    /* A terminal signals the whole foreground group, but on hanging up only the session leader. */
    int from_terminal = about->si_code == SI_KERNEL && number != SIGALRM &&
                        !(number == SIGHUP && getsid(0) == getpid());
    (void)context;
    if (waitid(P_PID, (id_t)child, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && !end.si_pid) {
        if (!from_terminal && about->si_pid != child) kill(child, number);
    } else if (asked && number == SIGALRM) {
        stage_remove();
        die_of(asked);
    } else if (!asked && number != SIGWINCH) {
        /* The program has ended. Finish the report, but not for ever if nobody reads it. */
        asked = number;
        alarm(2);
    }
    errno = saved;
}

static void forward_signals(void) {
    struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < sizeof forwarded / sizeof *forwarded; i++)
        sigaction(forwarded[i], &action, NULL);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* The far end of a pipe must see it close when the program closes it. The launcher's own
 * descriptors are those that close on exec. */
static void close_inherited(void) {
    for (int fd = 0; fd < 1024; fd++)
        if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0) close(fd);
}

void program_start(char **command) {
    int failure[2], error = 0;
    sigset_t all, before;
    pid_t launcher = getpid();
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    if (pipe2(failure, O_CLOEXEC) != 0) err(EXIT_TRACER_FAILED, "pipe");
    child = fork();
    if (child < 0) err(EXIT_TRACER_FAILED, "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != launcher) _exit(EXIT_TRACER_FAILED);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0);
    }
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) > 0) {
        errno = error;
        err(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", command[0]);
    }
    close(failure[0]);
    close_inherited();
    forward_signals();
    sigprocmask(SIG_UNBLOCK, &all, NULL);
}

int program_wait(int block) {
    return waitpid(child, &status, block ? 0 : WNOHANG) == child;
}

int program_succeeded(void) {
    return status == 0;
}

void program_mirror_exit(void) {
    if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
    exit(WEXITSTATUS(status));
}
