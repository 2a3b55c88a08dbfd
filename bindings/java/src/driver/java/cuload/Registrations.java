package cuload;

import java.lang.foreign.MemorySegment;
import java.util.NavigableMap;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * Arenas' memory that is registered. An automatic arena's is kept. Another's is unregistered when
 * the arena is closed, or the driver would take the next memory at that address for these pages.
 */
final class Registrations {
    private static final Entry UNREGISTER = Driver.entry("cuMemHostUnregister");

    private static final NavigableMap<Long, Registration> BY_ADDRESS = new ConcurrentSkipListMap<>();
    /** The program may unregister these too, as in an arena's own cleanup action. */
    private static final Set<Long> ENDED_BY_ARENA = ConcurrentHashMap.newKeySet();

    /** Compared by identity, since one segment may be registered again. */
    private static final class Registration {
        final MemorySegment segment;

        Registration(MemorySegment segment) {
            this.segment = segment;
        }
    }

    private Registrations() {}

    static void registers(Call call, MemorySegment segment, long size) {
        if (Arenas.isGlobal(segment)) {
            return;
        }
        call.onSuccess(() -> {
            long address = segment.address();
            Registration registration = new Registration(segment.asSlice(0, size));
            ENDED_BY_ARENA.remove(address);
            BY_ADDRESS.put(address, registration);
            if (Arenas.isCloseable(segment)) {
                Arenas.onEnd(segment, () -> endWithArena(address, registration));
            }
        });
    }

    static void unregisters(Call call, long address) {
        Registration registration = BY_ADDRESS.get(address);
        if (registration != null) {
            call.onSuccess(() -> BY_ADDRESS.remove(address, registration));
        } else if (ENDED_BY_ARENA.remove(address)) {
            call.takeForSuccess(Cuda.CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
        }
    }

    /** After a call that may have ended a context, and with it the registrations that were made there. */
    static void forgetEnded() {
        BY_ADDRESS.forEach((address, registration) -> {
            if (Driver.attribute(Cuda.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == 0) {
                BY_ADDRESS.remove(address, registration);
            }
        });
    }

    static boolean cover(long address) {
        var below = BY_ADDRESS.floorEntry(address);
        return below != null && address - below.getKey() < below.getValue().segment.byteSize();
    }

    private static void endWithArena(long address, Registration registration) {
        if (!BY_ADDRESS.remove(address, registration)) {
            return;
        }
        ENDED_BY_ARENA.add(address);
        long context = Driver.attribute(Cuda.CU_POINTER_ATTRIBUTE_CONTEXT, address);
        Driver.besideCaptures(() -> {
            if (context > 0) {
                Driver.callIn(context, UNREGISTER, address, 0);
            } else {
                Driver.call(UNREGISTER, address, 0);
            }
        });
    }
}
