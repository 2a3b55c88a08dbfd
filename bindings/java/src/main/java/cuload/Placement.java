package cuload;

/** How the device gets at some host memory. */
enum Placement {
    /** Through the driver, which stages a copy. */
    PAGEABLE,
    /** Directly, and the driver allocated it. Whatever frees it first waits for the device. */
    DRIVER,
    /** Directly, as for registered memory, or it is not known how. */
    DIRECT;

    static Placement of(Kept.Memory memory) {
        long address = memory.segment().address();
        long type = Driver.attribute(Cuda.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
        if (type == 0) {
            return PAGEABLE;
        }
        return type < 0 || Registrations.cover(address) ? DIRECT : DRIVER;
    }
}
