/* The names and texts of the library's status codes, which are wanted just when it is missing. */

#include "results.inc"

/* Each table is one run of strings, in the order of the codes. A struct holds it, because C99
 * limits the length of a literal. */
#define CUL_CODE(code, text) code,
#define CUL_NAME_FIELD(code, text) char code[sizeof #code];
#define CUL_NAME(code, text) #code,
#define CUL_TEXT_FIELD(code, text) char code[sizeof(text)];
#define CUL_TEXT(code, text) text,

static const int cul_codes[] = {CUL_RESULTS(CUL_CODE)};
static CUL_UNUSED const struct cul_code_names {
    CUL_RESULTS(CUL_NAME_FIELD)
} cul_code_names = {CUL_RESULTS(CUL_NAME)};
static CUL_UNUSED const struct cul_code_texts {
    CUL_RESULTS(CUL_TEXT_FIELD)
} cul_code_texts = {CUL_RESULTS(CUL_TEXT)};

static const char *cul_describe(const void *table, cul_status code, const char *otherwise) {
    const char *text = (const char *)table;
    for (size_t i = 0; i < sizeof cul_codes / sizeof *cul_codes; i++, text += strlen(text) + 1)
        if (cul_codes[i] == (int)code) return text;
    return otherwise;
}
