/* CUL_LACK for a library whose releases both add functions and drop them. */

static cul_status cul_name_releases(const cul_slot *slot) {
    int found = cuload_version();
    if (found && found < slot->assured)
        return cul_fail(CUL_NO_FUNCTION, "%s: needs " CUL_TITLE " %d.%d, and %s is %d.%d",
                        cul_name(slot), CUL_PARTS(slot->assured), cul_origin(), CUL_PARTS(found));
    return CUL_FAIL_AS_ABSENT(slot);
}
