/* A CUtensorMap has an address among its opaque bytes. Its slots have what that stands for, and how
 * many bytes the map reaches from there. */

#include "driver.h"

/* Not the first slots: the struct's own code passes a handle whose address lies under its slot. */
enum { REACH = 14, POINTER = 15 };

static const uint64_t UNMEASURED = UINT64_MAX;

static unsigned bits_of(CUtensorMapDataType type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B:
    case CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B:
        return 4;
    case CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B:
        return 6;
    case CU_TENSOR_MAP_DATA_TYPE_UINT8:
        return 8;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
        return 16;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_INT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ:
        return 32;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64:
    case CU_TENSOR_MAP_DATA_TYPE_INT64:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
        return 64;
    default:
        return 0;
    }
}

/* For arguments that the driver has accepted. Doubles cannot wrap round. */
static uint64_t reach_of(const cup_call *call) {
    enum { TYPE = 1, RANK = 2, LENGTHS = 4, STRIDES = 5 };
    const cup_cell *cells = call->cells;
    const cuuint64_t *lengths = cells[LENGTHS].pointer, *strides = cells[STRIDES].pointer;
    const cup_field *interleave =
        cup_field_of_type(call->function->fields, &cup_type_CUtensorMapInterleave);
    unsigned bits = bits_of((CUtensorMapDataType)cells[TYPE].bits);
    if (!bits || !lengths || *cup_place(&call->frame, interleave)) return UNMEASURED;
    double reach = (double)lengths[0] * bits / CHAR_BIT;
    for (size_t i = 1; i < cells[RANK].bits; i++)
        reach += ((double)lengths[i] - 1) * (double)strides[i - 1];
    return reach >= 0 && reach < 0x1p63 ? (uint64_t)reach : (uint64_t)INT64_MAX;
}

static const cup_field *address_field(const cup_call *call) {
    return cup_field_of_type(call->function->fields, &cup_type_address);
}

static int check_reach(const cup_call *call, uint64_t reach) {
    const cup_use *array = call->scope.uses;
    if (!array) return 0;
    int failed =
        reach == UNMEASURED ? cup_refuse_unmeasured() : cup_check_length(array->memory.size, reach);
    return failed ? cup_blame("%s: %s", call->function->name, address_field(call)->name) : 0;
}

static int keep_pointer(const cup_call *call, cup_struct *map) {
    PyObject *given = cup_given(&call->frame, address_field(call));
    uint64_t address;
    cup_handle *pointer;
    if (cup_refer(&cup_type_address, given, &address, &pointer) < 0) return -1;
    cup_set_slot(&map->slots[POINTER], (PyObject *)pointer);
    Py_XDECREF((PyObject *)pointer);
    return 0;
}

PyObject *cup_encode_map(cup_call *call) {
    cup_struct *map = (cup_struct *)cup_run(call);
    if (!map) return NULL;
    uint64_t reach = reach_of(call);
    map->slots[REACH] = PyLong_FromUnsignedLongLong(reach);
    if (!map->slots[REACH] || check_reach(call, reach) < 0 || keep_pointer(call, map) < 0)
        Py_CLEAR(map);
    return (PyObject *)map;
}

PyObject *cup_readdress_map(cup_call *call) {
    cup_struct *map = (cup_struct *)cup_given(&call->frame, call->function->fields);
    if (Py_TYPE((PyObject *)map) != cup_type_CUtensorMap.python) return cup_run(call);
    uint64_t reach = map->slots[REACH] ? PyLong_AsUnsignedLongLong(map->slots[REACH]) : UNMEASURED;
    PyObject *result = check_reach(call, reach) < 0 ? NULL : cup_run(call);
    if (result && keep_pointer(call, map) < 0) Py_CLEAR(result);
    return result;
}

int cup_pass_map(cup_call *call, const cup_struct *map) {
    PyObject *pointer = map->slots[POINTER];
    uint64_t address;
    if (!pointer) return 0;
    if (!cup_hold(&call->scope, Py_NewRef(pointer))) return -1;
    return cup_pass_memory(call, pointer, false, &address) < 0 ? cup_blame("its array") : 0;
}

/* The address comes first in every map that drivers have made so far. */
int cup_recall_map(const cup_call *call, const void *bytes, PyObject **found) {
    cup_handle *pointer;
    *found = NULL;
    if (cup_recall_handle(call, &cup_type_CUdeviceptr, cup_read_unsigned(bytes, sizeof(void *)),
                          &pointer) < 0)
        return -1;
    if (!pointer) return 0;
    cup_struct *map = cup_struct_from(&cup_type_CUtensorMap, bytes);
    if (map) cup_set_slot(&map->slots[POINTER], (PyObject *)pointer);
    Py_DECREF((PyObject *)pointer);
    *found = (PyObject *)map;
    return map ? 0 : -1;
}
