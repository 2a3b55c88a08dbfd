/* The probe is a host program that does what each line of its input says, "command" or "command
 * argument", and answers each with one line. */
#ifndef PROBE_H
#define PROBE_H

#include <cuload.h>
#include <stdio.h>

typedef struct {
    const char *name;
    int (*run)(const char *argument); /* returns the answer */
} command;

/* Ends with a NULL name. */
extern const command platform_commands[];

CUresult query_in_per_thread_mode(void);

#endif
