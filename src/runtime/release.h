/* Release 12.4 is the number 12040. cuload's tools use these too. */

#define CUL_RELEASE(major, minor) ((int)(major) * 1000 + (int)(minor) * 10)
#define CUL_MAJOR(release) ((release) / 1000)

/* The arguments of "%d.%d". */
#define CUL_PARTS(release) CUL_MAJOR(release), (release) % 1000 / 10
