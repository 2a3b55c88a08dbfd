#include "fake.h"

#include <string.h>

void fake_begin(fake_call *call, const char *symbol) {
    call->symbol = symbol;
    call->size = 0;
}

void fake_add(fake_call *call, const void *argument, size_t size) {
    if (call->size + size > sizeof call->arguments) abort();
    memcpy(call->arguments + call->size, argument, size);
    call->size += size;
}
