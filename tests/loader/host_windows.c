/* The probe's commands on Windows. */
#include "probe.h"

#ifdef _WIN32
#  include <windows.h>

static int map(const char *path) {
    return LoadLibraryA(path) != NULL;
}

const command platform_commands[] = {{"map", map}, {0}};
#endif
