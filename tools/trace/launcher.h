/* The parts of the command cuload-trace. */

#ifndef LAUNCHER_H
#define LAUNCHER_H

#include "session.h"

/* As env and timeout have them. */
enum { EXIT_TRACER_FAILED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

typedef struct {
    const char *symbol, *name;
    int since, branch;
} trace_function;

extern const trace_function trace_functions[FUNCTION_COUNT];

/* stage.c */

/* Writes a stand-in for the loader's driver to a private folder, and points the environment at it.
 * It is removed at exit, or by stage_remove. */
void stage_standin(int session);
void stage_remove(void);

/* program.c */

/* Starts the program, or says why not and exits. Signals sent to the launcher go on to it. */
void program_start(char **command);

/* Whether it has ended. */
int program_wait(int block);

/* Ends the launcher as the program ended. */
_Noreturn void program_mirror_exit(int instead_of_success);

/* report.c */

/* Opens the files, but leaves them as they are until report_begin. Either may be NULL: the text
 * then goes to standard error, and there is no timeline. */
void report_open(const char *text_path, const char *timeline_path, int lines);
trace_wait report_wait(void);
void report_begin(void);
void report_record(const trace_record *record);
void report_flush(void);
void report_unfinished(const trace_session *session);
void report_summary(const trace_session *session);

/* Returns whether everything was written, and says so if not. */
int report_end(void);

#endif
