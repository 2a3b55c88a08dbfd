/* Calls the API in a process that any system call but write and exit would kill. */
#define _GNU_SOURCE
#include "probe.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<linux/seccomp.h>)
#  include <linux/filter.h>
#  include <linux/seccomp.h>

static int enter_sandbox(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}
#else
#  define enter_sandbox() 0
#endif

/* Prints the results and ends the process. */
int call_in_sandbox(const char *skip_resolving) {
    CUcontext context;
    const char *name;
    if (!skip_resolving) cuload_resolve_all();
    if (!enter_sandbox()) return -1;
    printf("%d\n", cuStreamQuery(NULL));
    printf("%d\n", cuCtxCreate(&context, NULL, 0, 0));
    printf("%d\n", cuDeviceGetCount(NULL));
    printf("%d\n", cuGetErrorName(CUDA_ERROR_UNKNOWN, &name));
    printf("%d\n", CULOAD_HAS(cuCtxCreate));
    printf("%d\n", cuload_driver_version());
    printf("%d\n", cuload_driver_path() != NULL);
    printf("%d\n", *cuload_last_error() != 0);
    _exit(0);
}
