/* Tells a signal to the launcher's process group, which the program gets by itself, from a signal
 * to the launcher alone. Nothing in a signal says which it is. So an idle process stays in the
 * group with every signal blocked, and the launcher asks whether it got the same one. */

#define _GNU_SOURCE
#include "launcher.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = -1 };

/* `timeout` signals its child and then the group. Within this time, those are one signal. */
enum { SAME_OCCASION = 50 * MILLISECOND };
enum { MILLISECONDS_TO_ANSWER = 1000 };

static pid_t witness;
static int channel;

/* Takes a pending signal, and returns its sender or NOBODY. */
static pid_t take(int number, long nanoseconds) {
    sigset_t one;
    siginfo_t about;
    sigemptyset(&one);
    sigaddset(&one, number);
    int taken = sigtimedwait(&one, &about, &(struct timespec){.tv_nsec = nanoseconds});
    return taken == number ? about.si_pid : NOBODY;
}

/* Real-time signals are queued, so each one counts. */
static int may_merge(int number) {
    return number < SIGRTMIN;
}

/* Whoever signals cuload-trace by name must not hit the witness, or the program would get nothing.
 * The arguments lie end to end, from the launcher's name to the command's last. */
static void drop_name(char **command) {
    while (command[1])
        command++;
    char *end = strchr(*command, '\0');
    memset(program_invocation_name, 0, (size_t)(end - program_invocation_name));
    prctl(PR_SET_NAME, "signal-witness");
    prctl(PR_SET_DUMPABLE, 0); /* hides its executable's path from all but root */
}

static _Noreturn void answer_questions(int fd) {
    for (int number; read(fd, &number, sizeof number) == sizeof number;) {
        pid_t sender = take(number, may_merge(number) ? SAME_OCCASION : 0);
        send(fd, &sender, sizeof sender, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(char **command) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) err(EXIT_TRACER_FAILED, "socketpair");
    madvise(session, sizeof *session, MADV_DONTFORK); /* or it would count as a traced process */
    witness = fork();
    if (witness < 0) err(EXIT_TRACER_FAILED, "fork");
    if (witness == 0) {
        close(ends[0]);
        drop_name(command);
        answer_questions(ends[1]);
    }
    close(ends[1]);
    channel = ends[0];
}

void witness_stop(void) {
    kill(witness, SIGKILL);
    waitpid(witness, NULL, 0);
}

static pid_t ask(int number) {
    pid_t sender;
    send(channel, &number, sizeof number, MSG_NOSIGNAL);
    /* The whole group may have been stopped, and then only the launcher continued. */
    while (poll(&(struct pollfd){channel, POLLIN, 0}, 1, MILLISECONDS_TO_ANSWER) == 0)
        kill(witness, SIGCONT);
    return read(channel, &sender, sizeof sender) == sizeof sender ? sender : NOBODY;
}

int witness_saw(const siginfo_t *signal) {
    int number = signal->si_signo;
    if (ask(number) != signal->si_pid) return 0;
    /* If the launcher was signalled first, its copy of the group's signal is still pending. */
    if (may_merge(number) && take(number, 0) != NOBODY) ask(number);
    return 1;
}
