/* The parts of the command cuload-trace. */

#ifndef LAUNCHER_H
#define LAUNCHER_H

#include "session.h"

#include <signal.h>

/* As env and timeout have them. */
enum { EXIT_TRACER_FAILED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* options.c */

/* Sets up the session and the report, and returns the command to run. */
char **options_read(int argc, char **argv);

/* Each --inject as it was written. */
extern const char *injection_texts[MOST_INJECTIONS];

/* stage.c */

/* Sets the environment so that every process loads the library, and joins the session there. */
void stage_library(const char *address);

/* program.c */

/* From here on, a file that outgrows its limit is an error to report, and no signal. */
void program_prepare(void);

/* Starts the program, or says why not and exits. Signals sent to the launcher go on to it. */
void program_start(char **command);

/* Whether it has ended. */
int program_wait(int block);

/* Ends the launcher as the program ended. */
_Noreturn void program_mirror_exit(int instead_of_success);

/* witness.c */

/* Starts the witness of signals to the process group. Every signal must be blocked. */
void witness_start(char **command);
void witness_stop(void);

/* Whether a signal that the launcher has taken came to its whole group. Ask this of each, once. */
int witness_saw(const siginfo_t *signal);

/* report.c */

/* A framework looks up hundreds of functions that it may never call. */
enum { MOST_MISSES_LISTED = 8 };

typedef struct {
    char text[64];
} release_name;

/* Such as "CUDA 12.8 (driver 570)". */
release_name release_needed(const trace_function *f);

/* Opens the files, but leaves them as they are until report_begin. Either may be NULL: the text
 * then goes to standard error, and there is no timeline. */
void report_open(const char *text_path, const char *timeline_path, int lines);
trace_wait report_wait(void);
void report_begin(void);
void report_record(const trace_record *record);
void report_flush(void);
void report_unfinished(void);

/* How many functions that the driver lacks have had a line. */
int report_misses_shown(void);

/* Adds to the text. */
__attribute__((format(printf, 1, 2))) void report_print(const char *format, ...);

/* Returns whether everything was written, and says so if not. */
int report_end(void);

/* summary.c */

/* `outlived` is whether processes were still running when the trace ended. */
void summary_write(int outlived);

/* Without a summary: lists the functions that the driver lacked, unless each has had a line. */
void summary_write_unshown_misses(void);

/* Without a summary: says on standard error what may be missing. */
void summary_warn(int outlived);

#endif
