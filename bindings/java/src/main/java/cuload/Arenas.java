package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;

/**
 * What a segment tells of its arena. A reference keeps an automatic arena's memory. Nothing keeps a
 * confined or shared arena from being closed, except a downcall that is given one of its segments.
 */
@SuppressWarnings("restricted")
final class Arenas {
    private static final MemorySegment.Scope GLOBAL = Arena.global().scope();
    /** Never started, so it owns no confined arena. */
    private static final Thread NOBODY = new Thread(null, null, "nobody", 0, false);

    /** Shared, automatic and buffers' scopes differ only in class. Null until that is needed. */
    private static volatile Class<?> automaticScope;

    private Arenas() {}

    /** Whether no arena owns the memory, as for NULL and what the driver has allocated. */
    static boolean isGlobal(MemorySegment segment) {
        return segment.scope() == GLOBAL || segment.address() == 0;
    }

    /** Whether {@code close} can free the memory. A scope of an unknown kind counts as such. */
    static boolean isCloseable(MemorySegment segment) {
        if (isConfined(segment)) {
            return true;
        }
        return !GLOBAL.getClass().isInstance(segment.scope()) && !isAutomatic(segment) && Keeper.of(segment) == null;
    }

    /** Whether the memory is that of a direct ByteBuffer which no arena owns. */
    static boolean isBuffer(MemorySegment segment) {
        return segment.scope() != GLOBAL && GLOBAL.getClass().isInstance(segment.scope());
    }

    static boolean isConfined(MemorySegment segment) {
        return !segment.isAccessibleBy(NOBODY);
    }

    /** Whether the segment has the scope of an automatic arena, and so not that of a {@link Keeper}. */
    static boolean isAutomatic(MemorySegment segment) {
        if (isConfined(segment) || segment.scope() == GLOBAL) {
            return false;
        }
        if (automaticScope == null) {
            automaticScope = Arena.ofAuto().scope().getClass();
        }
        return segment.scope().getClass() == automaticScope;
    }

    /**
     * Whether this thread may use the segment and no other thread can free it. A call can then pass
     * the bare address, which is faster than having the linker hold the arena open. The exception is
     * a call that may run a callback, since that could close the arena.
     */
    static boolean isStable(MemorySegment segment) {
        if (segment.isAccessibleBy(NOBODY)) {
            return isGlobal(segment);
        }
        return segment.isAccessibleBy(Thread.currentThread()) && segment.scope().isAlive();
    }

    static void requireOpen(String what, MemorySegment segment) {
        if (!segment.scope().isAlive()) {
            throw new IllegalStateException(what + " is in an arena that has been closed");
        }
    }

    /**
     * Runs an action when a segment's arena ends, before or after its memory is freed. The action
     * must not refer to that arena's segments, or an automatic one would never end.
     */
    static void onEnd(MemorySegment segment, Runnable action) {
        MemorySegment.NULL.reinterpret(new Of(segment.scope()), unused -> action.run());
    }

    /** A segment for this address that has the given arena's lifetime. */
    static MemorySegment within(MemorySegment.Scope arena, long address, long size) {
        return MemorySegment.ofAddress(address).reinterpret(size, new Of(arena), null);
    }

    /** Runs code inside a downcall, and so while no thread can close this segment's arena. */
    static int holding(MemorySegment segment, IntSupplier code) {
        var outcome = new LongConsumer() {
            int result;
            Throwable thrown;

            @Override
            public void accept(long unused) {
                try {
                    result = code.getAsInt();
                } catch (Throwable any) {
                    thrown = any;
                }
            }
        };
        Stub stub = Stub.of(LongConsumer.class, "accept", FunctionDescriptor.ofVoid(JAVA_LONG), outcome);
        try {
            new Entry("an upcall", MemorySegment.ofAddress(stub.address()))
                    .callHolding(0, 0, 0, 0, 0, 0, segment, MemorySegment.NULL, MemorySegment.NULL);
        } finally {
            stub.release();
        }
        if (outcome.thrown != null) {
            throw Entry.unchecked(outcome.thrown);
        }
        return outcome.result;
    }

    /** All that {@code reinterpret} asks of an arena is its scope. */
    private record Of(MemorySegment.Scope scope) implements Arena {
        @Override
        public MemorySegment allocate(long byteSize, long byteAlignment) {
            throw new UnsupportedOperationException();
        }

        @Override
        public void close() {
            throw new UnsupportedOperationException();
        }
    }
}
