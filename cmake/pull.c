/* Makes the linker take cuload from its archive even if -lcuda comes before the program's objects,
 * as a shared library may. */
#include "cuload.h"

__attribute__((used)) static const char *(*const pull)(void) = cuload_last_error;
