/* With -DCOMPAT this is written for NVIDIA's header. */

#ifdef COMPAT
#  include <nvJitLink.h>
#else
#  include "cuload_nvjitlink.h"
#endif

#include <stdio.h>

int main(void) {
    const char *options[] = {"-arch=sm_80"};
    nvJitLinkHandle linker;
    printf("%d\n", nvJitLinkCreate(&linker, 1, options));
    return 0;
}
