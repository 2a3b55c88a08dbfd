/* The entry points that give a status code's name or text. */

/* The body of an entry point that returns the string for `code`. */
#define CUL_RETURN_STRING(symbol, table, code)                                                     \
    void *cul_target = cul_try_fill(&cul_slot_##symbol.slot);                                      \
    return cul_target ? ((const char *(*)(cul_status))(uintptr_t)cul_target)(code)                 \
                      : cul_describe(&(table), code, "unknown error")

/* And of one that stores it in `*text`, or else fails. A library may know fewer codes than this. */
#define CUL_STORE_STRING(symbol, table, code, text)                                                \
    CUL_CHECK(here, CUL_BAD_ARGUMENT, 1, #text);                                                   \
    return cul_store_string(&cul_slot_##symbol.slot, &(table), code, text, &cul_check_here.check)

static CUL_UNUSED cul_status cul_store_string(cul_slot *slot, const void *table, cul_status code,
                                              const char **text, const cul_check *check) {
    void *target = cul_try_fill(slot);
    if (!text) {
        cul_mistake mistake = {slot, check, 0};
        return target ? cul_prepare(slot, check, 0) : cul_refuse(mistake, CUL_BAD_ARGUMENT);
    }
    *text = NULL;
    if (!target || CUL_FUNCTION(target, (cul_status, const char **))(code, text) != CUL_SUCCESS ||
        !*text)
        *text = cul_describe(table, code, NULL);
    return *text ? CUL_SUCCESS : CUL_BAD_ARGUMENT;
}
