package cuload;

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
        MemorySegment spare = call.temporaryFor(what, struct, 2L * size).copyFrom(struct.asSlice(0, size));
        call.onSuccess(() -> struct.copyFrom(spare.asSlice(0, size)));
        return spare;
    }

    /** For an array of up to {@code room} elements, whose length the library is not told. */
    static MemorySegment forUntold(
            Call call, String what, MemorySegment array, int room, int size, MemorySegment countOut, int countSize) {
        if (array.address() == 0) {
            return array;
        }
        MemorySegment spare = call.temporaryFor(what, array, (long) room * size);
        call.onSuccess(() -> {
            long count = Checks.count(countOut, countSize);
            Checks.writes(what, array, count, size);
            array.copyFrom(spare.asSlice(0, count * size));
        });
        return spare;
    }
}
