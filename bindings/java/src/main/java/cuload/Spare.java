package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * For an output that the library may overrun: it gets a larger buffer, from which a success is
 * copied to the program's. Each method gives what to pass, and is the last step before the call.
 */
final class Spare {
    private Spare() {}

    /** For a struct that is larger in some releases. */
    static MemorySegment forLarger(Call call, String what, MemorySegment struct, int size) {
        if (struct.address() == 0) {
            return struct;
        }
        MemorySegment spare = allocate(call, what, struct, 2L * size).copyFrom(struct.asSlice(0, size));
        call.onSuccess(() -> struct.copyFrom(spare.asSlice(0, size)));
        return spare;
    }

    /** For an array of such structs. If they are larger, all but the first are out of place, and are refused. */
    static MemorySegment forLargerElements(
            Call call, String what, MemorySegment array, int size, MemorySegment countInOut, int countSize) {
        if (array.address() == 0) {
            return array;
        }
        long room = Checks.count(countInOut, countSize);
        MemorySegment spare = allocate(call, what, array, 2 * room * size);
        call.onSuccess(() -> {
            long filled = Math.min(room, Checks.count(countInOut, countSize)) * size;
            if (filled > size && !isZero(spare.asSlice(filled, filled))) {
                throw new UnsupportedOperationException(what + ": this release of the library has elements of more"
                        + " than " + size + " bytes here, so they would be misread");
            }
            array.copyFrom(spare.asSlice(0, filled));
        });
        return spare;
    }

    /** For an array of up to {@code room} elements, whose length the library is not told. */
    static MemorySegment forUntold(
            Call call, String what, MemorySegment array, int room, int size, MemorySegment countOut, int countSize) {
        if (array.address() == 0) {
            return array;
        }
        MemorySegment spare = allocate(call, what, array, (long) room * size);
        call.onSuccess(() -> {
            long count = Checks.count(countOut, countSize);
            Checks.writes(what, array, count, size);
            array.copyFrom(spare.asSlice(0, count * size));
        });
        return spare;
    }

    private static boolean isZero(MemorySegment bytes) {
        return bytes.mismatch(MemorySegment.ofArray(new byte[Math.toIntExact(bytes.byteSize())])) < 0;
    }

    private static MemorySegment allocate(Call call, String what, MemorySegment own, long size) {
        call.uses(what, own);
        Arena arena = Arena.ofConfined();
        call.atEnd(arena::close);
        return arena.allocate(size, Long.BYTES);
    }
}
