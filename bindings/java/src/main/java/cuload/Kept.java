package cuload;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Something that the driver may use after the call that passed it has returned. */
sealed interface Kept permits Kept.Memory, Kept.Lasting, Stub {
    default long address() {
        return segment().address();
    }

    default boolean covers(long address) {
        return address >= address() && address - address() < segment().byteSize();
    }

    /** A segment for this, which keeps it alive as the program's own segment did. */
    MemorySegment segment();

    default boolean canEnd() {
        return !(this instanceof Lasting);
    }

    static boolean anyCanEnd(List<Kept> all) {
        for (Kept each : all) {
            if (each.canEnd()) {
                return true;
            }
        }
        return false;
    }

    default void retain() {}

    default void release() {}

    /** A new list that keeps these until it is given to {@link #releaseAll}. */
    static List<Kept> retainAll(List<Kept> all) {
        all.forEach(Kept::retain);
        return new ArrayList<>(all);
    }

    static void releaseAll(List<Kept> all) {
        if (all != null) {
            all.forEach(Kept::release);
        }
    }

    /** Removes and releases this very list, unless another has taken its place under that key. */
    static <K> void releaseIfStill(Map<K, List<Kept>> table, K key, List<Kept> list) {
        table.computeIfPresent(key, (same, current) -> {
            if (current != list) {
                return current;
            }
            releaseAll(list);
            return null;
        });
    }

    /** Memory of any arena but the global one. {@code what} says where it was passed. */
    record Memory(String what, MemorySegment segment) implements Kept {}

    /** Memory that no arena owns. A node records it only so that reading it back gives its size. */
    record Lasting(MemorySegment segment) implements Kept {}
}
