/* Under `ld.so [OPTION]... PROGRAM`, the linker makes the process look as if PROGRAM had been run
 * directly, before it loads this library. Only the kernel still knows the real command. */

#define _GNU_SOURCE
#include "library.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

static int linker_is_the_command(void) {
    return getauxval(AT_BASE) == 0;
}

const char *command_path(void) {
    uintptr_t path = getauxval(AT_EXECFN);
    FILE *file = linker_is_the_command() ? fopen("/proc/self/auxv", "re") : NULL;
    if (file) {
        for (Elf64_auxv_t entry; fread(&entry, sizeof entry, 1, file) == 1;)
            if (entry.a_type == AT_EXECFN) path = entry.a_un.a_val;
        fclose(file);
    }
    return (const char *)path;
}

static size_t count_zero_bytes(FILE *file) {
    size_t count = 0;
    for (int byte; (byte = getc(file)) != EOF;)
        if (byte == '\0') count++;
    return count;
}

/* The strings in the file, each of which ends in a zero byte. NULL on failure. */
static char **read_strings(FILE *file) {
    size_t count = count_zero_bytes(file);
    if (ferror(file) || fseek(file, 0, SEEK_SET) != 0) return NULL;
    char **strings = calloc(count + 1, sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) {
        size_t size = 0;
        if (getdelim(&strings[i], &size, '\0', file) < 0) {
            free(strings);
            return NULL;
        }
    }
    return strings;
}

char **command_arguments(char **program_arguments) {
    if (!linker_is_the_command()) return program_arguments;
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file) return NULL;
    char **arguments = read_strings(file);
    fclose(file);
    return arguments;
}
