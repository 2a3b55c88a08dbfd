/* Count-then-fill, where the library says that it had too little room. The count may rise between
 * two calls, and the output may lie in a struct, or in an array of them. */

#include "libraries.h"

enum { MOST_TRIES = 32, EXACT_TRIES = 3 };

typedef struct output {
    struct output *next;
    cup_frame frame;
    const cup_field *field;
    uint64_t capacity;
} output;

static int find_outputs(const cup_frame *frame, output **found) {
    for (const cup_field *field = frame->fields; field->name; field++) {
        if (field->flags & CUP_FILLS) {
            output *each = cup_room(&frame->call->scope, 1, sizeof *each, CUP_WORD);
            if (!each) return -1;
            *each = (output){*found, *frame, field, field->extent};
            *found = each;
        } else if (field->type->links && !cup_is_in_place(field) && *cup_place(frame, field)) {
            cup_frame inner = {.fields = field->type->fields,
                               .bytes = *cup_place(frame, field),
                               .call = frame->call};
            uint64_t count = field->shape == CUP_ARRAY ? cup_sibling(frame, field->length) : 1;
            for (; count; count--, inner.bytes += field->type->size)
                if (find_outputs(&inner, found) < 0) return -1;
        }
    }
    return 0;
}

/* NULL asks for the count. */
static int offer_room(const output *each) {
    const cup_field *field = each->field;
    void *room = NULL;
    if (each->capacity) {
        if (cup_check_capacity(each->capacity) < 0) return -1;
        room = cup_room(&each->frame.call->scope, each->capacity, field->type->size, CUP_WORD);
        if (!room) return -1;
    }
    *cup_place(&each->frame, field) = room;
    cup_set_sibling(&each->frame, field->length, each->capacity);
    return 0;
}

/* Whether to call again. A list that keeps growing is given room to spare. */
static bool enlarge(output *outputs, bool too_small, int tries) {
    bool enlarged = false;
    for (output *each = outputs; each; each = each->next) {
        uint64_t count = cup_sibling(&each->frame, each->field->length);
        if (count <= each->capacity) continue;
        each->capacity = tries < EXACT_TRIES ? count : 2 * count;
        enlarged = true;
    }
    for (output *each = outputs; each && too_small && !enlarged; each = each->next)
        each->capacity = 2 * each->capacity + 1;
    return enlarged || too_small;
}

static void conclude(const output *each) {
    static uint64_t empty;
    cup_call *call = each->frame.call;
    if (!each->capacity) *cup_place(&each->frame, each->field) = &empty;
    if (each->frame.bytes == call->frame.bytes)
        cup_spare(&call->frame, each->field)->bits = each->capacity;
}

int cup_invoke_until_filled(cup_call *call) {
    int too_small = call->function->library->too_small;
    output *outputs = NULL;
    if (find_outputs(&call->frame, &outputs) < 0) return -1;
    for (int tries = 1;; tries++) {
        for (const output *each = outputs; each; each = each->next)
            if (offer_room(each) < 0) return -1;
        if (cup_invoke(call) < 0) return -1;
        if (call->reason || (call->status != 0 && call->status != too_small)) return 0;
        if (!enlarge(outputs, call->status == too_small, tries)) break;
        call->status = too_small;
        if (tries == MOST_TRIES) return 0;
    }
    for (const output *each = outputs; each; each = each->next)
        conclude(each);
    return 0;
}
