/* Whether the memory behind each pointer is large enough, and may be written if it will be. */

#include "../../../common/extent.h"
#include "call.h"

static uint64_t value_of(cup_operand operand, const unsigned char *bytes, uint64_t absent) {
    return operand.size ? cup_read_unsigned(bytes + operand.offset, operand.size) : absent;
}

static inline bool meets(const cup_extent *extent, const unsigned char *bytes, size_t conditions) {
    for (size_t i = 0; i < conditions; i++)
        if (cup_read_unsigned(bytes + extent->when[i].offset, sizeof(int)) != extent->when[i].value)
            return false;
    return true;
}

static inline bool applies(const cup_extent *extent, const unsigned char *bytes) {
    return meets(extent, bytes, extent->conditions);
}

static uint64_t reach(const cup_extent *extent, const unsigned char *bytes, uint64_t width) {
    uint64_t unit = extent->unit * value_of(extent->element, bytes, 1);
    if (unit > 1 && width > UINT64_MAX / unit) return UINT64_MAX;
    if (!extent->height.size) return width * unit;
    return cub_copy_extent(value_of(extent->x, bytes, 0), value_of(extent->y, bytes, 0),
                           value_of(extent->z, bytes, 0), value_of(extent->pitch, bytes, 0),
                           value_of(extent->rows, bytes, 0), width * unit,
                           value_of(extent->height, bytes, 1), value_of(extent->depth, bytes, 1));
}

/* Whether the extent is about this use. If so, it sets the width of a row. */
static bool concerns(const cup_extent *extent, const unsigned char *bytes, const cup_use *use,
                     uint64_t *width) {
    if (!extent->each) {
        *width = value_of(extent->width, bytes, 1);
        return use->place == bytes + extent->offset;
    }
    const size_t *widths;
    memcpy((void *)&widths, bytes + extent->width.offset, sizeof widths);
    uint64_t pointers = cup_read_unsigned(bytes + extent->offset, sizeof(void *));
    uint64_t index = ((uintptr_t)use->place - pointers) / sizeof(void *);
    if (index >= value_of(extent->count, bytes, 0)) return false;
    *width = widths[index];
    return true;
}

int cup_refuse_unmeasured(void) {
    return cup_fail(PyExc_TypeError, "cuload cannot tell how much of an array this touches; to "
                                     "vouch for it, pass int(CUdeviceptr(array))");
}

static int check(const cup_extent *extent, const cup_use *use, uint64_t needed) {
    if (extent->unmeasured) return cup_refuse_unmeasured();
    if (extent->writes && use->memory.readonly) return cup_refuse_read_only();
    return cup_check_length(use->memory.size, needed);
}

int cup_check_extents(const cup_extent *extents, const unsigned char *bytes, const cup_use *latest,
                      const cup_use *before) {
    for (const cup_use *use = latest; use != before; use = use->next) {
        for (const cup_extent *extent = extents; use->place && extent->name; extent++) {
            uint64_t width;
            if (applies(extent, bytes) && concerns(extent, bytes, use, &width) &&
                check(extent, use, reach(extent, bytes, width)) < 0)
                return cup_blame("%s", extent->name);
        }
    }
    return 0;
}

uint64_t cup_bytes_touched(const cup_extent *extent, const unsigned char *bytes) {
    if (extent->each || extent->unmeasured || !applies(extent, bytes)) return 0;
    return reach(extent, bytes, value_of(extent->width, bytes, 1));
}

bool cup_is_idle(const cup_extent *extents, const unsigned char *bytes, size_t offset,
                 uint64_t *needed) {
    bool idle = false;
    for (const cup_extent *extent = extents; extent && extent->name; extent++) {
        /* The pointer of an idle arm of a union says nothing of what lies there now. */
        if (extent->offset != offset || !meets(extent, bytes, extent->arms)) continue;
        idle = !applies(extent, bytes);
        if (idle) continue;
        if (needed) *needed = reach(extent, bytes, value_of(extent->width, bytes, 1));
        break;
    }
    return idle;
}

int cup_measure(cup_call *call) {
    uint64_t size = CUP_UNKNOWN_SIZE;
    for (cup_use *use = call->scope.uses; use; use = use->next) {
        uint64_t own = use->memory.size;
        if (own == CUP_UNKNOWN_SIZE) continue;
        if (!use->memory.dense)
            return cup_fail(PyExc_ValueError, "must be given, since the array is not C-contiguous");
        if (size != CUP_UNKNOWN_SIZE && own != size)
            return cup_fail(PyExc_ValueError,
                            "must be given, since one side has %llu bytes and "
                            "the other %llu",
                            (unsigned long long)own, (unsigned long long)size);
        size = own;
        if (use->kind == CUP_HOST_BYTES) use->unneeded = size == 0;
    }
    if (size == CUP_UNKNOWN_SIZE)
        return cup_fail(PyExc_TypeError, "must be given, since no argument is a buffer or array");
    const cup_field *count = &call->function->fields[call->function->measured];
    if (size > (uint64_t)count->type->most) return cup_fail(PyExc_OverflowError, "too many bytes");
    call->cells[call->function->measured].bits = size;
    return 0;
}
