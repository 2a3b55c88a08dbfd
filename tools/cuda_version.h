/* How the C tools read a CUDA version. parse_version in gen/cuload_gen/cli/answer.py does the same
 * for cuload-gen, and tests/info/test_versions.py holds all three to one table. */

#ifndef CUDA_VERSION_H
#define CUDA_VERSION_H

#include <stdlib.h>
#include <string.h>

#include "../src/runtime/release.h"

/* Whether the text has this form, in which # is any digit, and a final * is any more digits. */
static inline int has_form(const char *text, const char *form) {
    for (; *form && *form != '*'; form++, text++) {
        int matches = *form == '#' ? *text >= '0' && *text <= '9' : *text == *form;
        if (!matches) return 0;
    }
    if (*form == '*') text += strspn(text, "0123456789");
    return *text == '\0';
}

/* 12040 for "12.4", "12.4.1" and "12040"; 12000 for "12"; 0 for what is no version. No release has
 * a minor version above 9, so "12.40" and "12400" are slips. */
static inline int parse_cuda_version(const char *text) {
    if (*text < '1' || *text > '9') return 0;
    char *rest;
    long number = strtol(text, &rest, 10);
    if (has_form(text, "#0#0") || has_form(text, "##0#0")) return (int)number;
    if (number > 99) return 0;
    if (*rest == '\0') return CUL_RELEASE(number, 0);
    if (has_form(rest, ".#") || has_form(rest, ".#.#*")) return CUL_RELEASE(number, rest[1] - '0');
    return 0;
}

#endif
