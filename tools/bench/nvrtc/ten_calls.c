/* A program of ten calls, to be measured and never run. */

#include "cuload_nvrtc.h"

int main(int argc, char **argv) {
    nvrtcProgram program = NULL;
    const char *lowered = NULL;
    size_t size = 0;
    return nvrtcVersion(&argc, &argc) ||
           nvrtcCreateProgram(&program, argv[1], NULL, 0, NULL, NULL) ||
           nvrtcAddNameExpression(program, argv[2]) || nvrtcCompileProgram(program, 0, NULL) ||
           nvrtcGetProgramLogSize(program, &size) || nvrtcGetProgramLog(program, argv[3]) ||
           nvrtcGetLoweredName(program, argv[2], &lowered) || nvrtcGetPTXSize(program, &size) ||
           nvrtcGetPTX(program, argv[3]) || nvrtcDestroyProgram(&program);
}
