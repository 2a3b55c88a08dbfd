package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Room for the outputs of the binding's own calls. */
final class Scratch {
    private static final ThreadLocal<MemorySegment> WORDS = new ThreadLocal<>();

    private Scratch() {}

    /** Four words, until this thread asks again. */
    static MemorySegment words() {
        MemorySegment words = WORDS.get();
        if (words == null) {
            words = Arena.ofAuto().allocate(JAVA_LONG, 4);
            WORDS.set(words);
        }
        return words;
    }

    static MemorySegment zeroed() {
        return words().fill((byte) 0);
    }
}
