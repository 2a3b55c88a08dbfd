/* Makes the linker take a loader from its archive even if the -l flag comes before the program's
 * objects, as a shared library may. The build defines LAST_ERROR as that loader's function. */
const char *LAST_ERROR(void);

__attribute__((used)) static const char *(*const pull)(void) = LAST_ERROR;
