/* NVRTC's counts are signed. */
#include "cuload_nvrtc.h"

#include <criterion/criterion.h>

static nvrtcResult refuse_count(void) {
    return NVRTC_ERROR_INVALID_INPUT;
}

static void *look_up(const char *symbol, void *user) {
    (void)symbol, (void)user;
    return (void *)(uintptr_t)refuse_count;
}

Test(checks, array_with_a_negative_count_is_not_read) {
    const char *options[] = {NULL};
    cr_assert_eq(cuload_nvrtc_load_with(look_up, NULL), NVRTC_SUCCESS);
    cr_expect_eq(nvrtcCompileProgram((nvrtcProgram)options, -1, options), refuse_count());
    cr_expect_str_eq(cuload_nvrtc_last_error(), "");
}
