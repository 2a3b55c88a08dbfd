package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Room for the outputs of the binding's own calls. */
final class Scratch {
    /** Most programs call from one thread. Its room is a constant, which spares a call some nanoseconds. */
    private static final long FIRST_THREAD = Thread.currentThread().threadId();
    private static final MemorySegment OF_FIRST_THREAD = allocate();
    private static final ThreadLocal<MemorySegment> OF_OTHER_THREADS = new ThreadLocal<>();

    private Scratch() {}

    /** Four words, until this thread asks again. */
    static MemorySegment words() {
        if (Thread.currentThread().threadId() == FIRST_THREAD) {
            return OF_FIRST_THREAD;
        }
        MemorySegment words = OF_OTHER_THREADS.get();
        if (words == null) {
            words = allocate();
            OF_OTHER_THREADS.set(words);
        }
        return words;
    }

    static MemorySegment zeroed() {
        return words().fill((byte) 0);
    }

    private static MemorySegment allocate() {
        return Arena.ofAuto().allocate(JAVA_LONG, 4);
    }
}
