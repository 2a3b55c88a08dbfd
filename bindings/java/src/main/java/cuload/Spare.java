package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * For an output that the library may overrun: it gets a larger buffer, from which a success is
 * copied to the program's. Each method gives what to pass, and is the last step before the call.
 */
final class Spare {
    private Spare() {}

    /** For structs of this size in all, which are larger in some releases. */
    static MemorySegment forLarger(Call call, String what, MemorySegment structs, long size) {
        if (structs.address() == 0) {
            return structs;
        }
        MemorySegment spare = allocate(call, what, structs, 2 * size).copyFrom(structs.asSlice(0, size));
        call.onSuccess(() -> structs.copyFrom(spare.asSlice(0, size)));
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

    private static MemorySegment allocate(Call call, String what, MemorySegment own, long size) {
        call.uses(what, own);
        Arena arena = Arena.ofConfined();
        call.atEnd(arena::close);
        return arena.allocate(size, Long.BYTES);
    }
}
