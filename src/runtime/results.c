/* cuGetErrorName and cuGetErrorString, which must work just when the driver does not. */

#include "results.inc"

/* Each table is one run of strings, in the order of the codes. A struct holds it, because C99
 * limits the length of a literal. */
#define CUL_CODE(code, text) code,
#define CUL_NAME_FIELD(code, text) char code[sizeof #code];
#define CUL_NAME(code, text) #code,
#define CUL_TEXT_FIELD(code, text) char code[sizeof(text)];
#define CUL_TEXT(code, text) text,

static const unsigned short cul_codes[] = {CUL_RESULTS(CUL_CODE)};
static const struct cul_code_names {
    CUL_RESULTS(CUL_NAME_FIELD)
} cul_code_names = {CUL_RESULTS(CUL_NAME)};
static const struct cul_code_texts {
    CUL_RESULTS(CUL_TEXT_FIELD)
} cul_code_texts = {CUL_RESULTS(CUL_TEXT)};

static CUresult cul_describe(cul_slot *slot, const void *table, CUresult code, const char **text) {
    void *driver = cul_try_fill(slot);
    if (!text) {
        CUL_CHECK(here, CUDA_ERROR_INVALID_VALUE, 1, "pStr");
        cul_mistake mistake = {slot, &cul_check_here.check, 0};
        return driver ? cul_prepare(slot, mistake.check, 0)
                      : cul_refuse(mistake, CUDA_ERROR_INVALID_VALUE);
    }
    *text = NULL;
    if (driver && CUL_FUNCTION(driver, (CUresult, const char **))(code, text) == CUDA_SUCCESS &&
        *text)
        return CUDA_SUCCESS;
    const char *own = (const char *)table;
    for (size_t i = 0; i < sizeof cul_codes / sizeof *cul_codes; i++, own += strlen(own) + 1) {
        if (cul_codes[i] != (unsigned)code) continue;
        *text = own;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    return cul_describe(&cul_cuGetErrorName.slot, &cul_code_names, error, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    return cul_describe(&cul_cuGetErrorString.slot, &cul_code_texts, error, pStr);
}
