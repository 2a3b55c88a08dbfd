package cuload;

import static cuload.KernelParams.MOST;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** For a kernel of unknown parameters: whatever the driver reads, however few the arguments, lies in here. */
final class Padding {
    private static final Queue<Padding> IDLE = new ConcurrentLinkedQueue<>();
    private static final MemorySegment ZEROES = Arena.global().allocate(MOST, Long.BYTES);

    private final Arena arena = Arena.ofAuto();
    private final MemorySegment pointers = arena.allocate(JAVA_LONG, MOST);
    private final MemorySegment values = arena.allocate(2 * MOST, Long.BYTES);
    /** How many pointers may not be those of zeroes. */
    private long used = MOST;

    private Padding() {}

    /** What to pass for these arguments, until the call returns. */
    static MemorySegment around(Call call, String what, MemorySegment params) {
        boolean packed = KernelParams.isPacked(params);
        long count = packed ? KernelParams.countIn(params) : params.byteSize() / Long.BYTES;
        if (!packed && count >= MOST) {
            return params;
        }
        Padding idle = IDLE.poll();
        Padding padding = idle != null ? idle : new Padding();
        call.uses(what, params);
        call.onSuccess(() -> IDLE.add(padding));
        padding.fill(params, count, packed);
        return padding.pointers;
    }

    private void fill(MemorySegment params, long count, boolean packed) {
        long end = 0;
        for (int i = 0; i < Math.max(count, used); i++) {
            long pointer = i < count ? params.getAtIndex(JAVA_LONG_UNALIGNED, i) : 0;
            long offset = pointer - params.address();
            if (packed && offset >= 0 && offset < params.byteSize()) {
                int size = KernelParams.sizeIn(params, i);
                MemorySegment.copy(params, offset, values, end, size);
                pointer = values.address() + end;
                end += size;
            }
            pointers.setAtIndex(JAVA_LONG, i, pointer != 0 ? pointer : ZEROES.address());
        }
        used = count;
    }
}
