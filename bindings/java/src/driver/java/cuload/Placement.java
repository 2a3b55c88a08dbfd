package cuload;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;

/** How the device gets at an arena's memory, and so what a copy of it needs. */
final class Placement {
    private static final Entry DEVICE_COUNT = Driver.entry("cuDeviceGetCount");
    private static final Entry DEVICE_ATTRIBUTE = Driver.entry("cuDeviceGetAttribute");

    /** Recent answers, so that repeated copies and launches do not ask the driver again. */
    private static final Answer[] RECENT = new Answer[61];

    /** Null until the driver has said. */
    private static volatile Boolean stagesCopies;

    /** The memory type of an address, valid for as long as the scope lives. */
    private record Answer(WeakReference<MemorySegment.Scope> scope, long address, long memoryType) {}

    private Placement() {}

    /** Whether the driver allocated the memory. Whatever frees it then waits for the device. */
    static boolean isDrivers(MemorySegment segment) {
        return !Registrations.cover(segment.address()) && memoryType(segment) > 0;
    }

    /** Whether a copy on a stream is safe from the end of the segment's arena with no help. */
    static boolean needsNothing(MemorySegment segment) {
        if (Registrations.cover(segment.address()) || !stagesCopies()) {
            return false;
        }
        // The memory is pageable or the driver's. Only the driver's needs keeping, if its arena can be kept.
        return Arenas.isCloseable(segment) || memoryType(segment) == 0;
    }

    /**
     * Whether the driver has done with pageable memory when a copy returns. That is not known of a
     * device that shares the host's page tables.
     */
    private static boolean stagesCopies() {
        if (stagesCopies == null) {
            MemorySegment out = Scratch.zeroed();
            int result = Driver.call(DEVICE_COUNT, out.address(), 0);
            if (result == Cuda.CUDA_ERROR_NOT_INITIALIZED) {
                return true; // The copy will fail likewise.
            }
            int count = out.get(JAVA_INT, 0);
            boolean stages = result == Cuda.CUDA_SUCCESS && count > 0;
            for (int device = 0; stages && device < count; device++) {
                int shares = Cuda.CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
                stages = DEVICE_ATTRIBUTE.callQuietly(out.address(), shares, device, 0) == Cuda.CUDA_SUCCESS
                        && out.get(JAVA_INT, 0) == 0;
            }
            stagesCopies = stages;
        }
        return stagesCopies;
    }

    /** As {@link Driver#attribute}. */
    private static long memoryType(MemorySegment segment) {
        long address = segment.address();
        int index = Math.floorMod(address, RECENT.length);
        Answer answer = RECENT[index];
        if (answer == null || answer.address != address || !answer.scope.refersTo(segment.scope())) {
            long type = Driver.attribute(Cuda.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
            answer = new Answer(new WeakReference<>(segment.scope()), address, type);
            RECENT[index] = answer;
        }
        return answer.memoryType;
    }
}
