/* With -DCOMPAT this is written for NVIDIA's header. */

#ifdef COMPAT
#  include <nvrtc.h>
#else
#  include "cuload_nvrtc.h"
#endif

#include <stdio.h>

int main(void) {
    nvrtcProgram program;
    printf("%d\n", nvrtcCreateProgram(&program, "", "empty.cu", 0, NULL, NULL));
    return 0;
}
