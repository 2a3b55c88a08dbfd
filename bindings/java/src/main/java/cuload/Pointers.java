package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.ADDRESS_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.MemorySegment.Scope;
import java.lang.foreign.SegmentAllocator;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The segments that pointers in structs were set from. They are kept by the address of the pointer,
 * so every view, slice or array over that memory finds them. A struct's {@link Keeper} has them if
 * there is one. Otherwise a table does, until the struct's arena ends.
 */
final class Pointers {
    private static final Map<Long, Slot> SLOTS = new ConcurrentHashMap<>();

    private Pointers() {}

    /** Gives new structs with pointers a {@link Keeper} if they need one. A mere allocator may reuse its memory. */
    static MemorySegment allocated(SegmentAllocator allocator, MemorySegment structs) {
        return allocator instanceof Arena && Arenas.isAutomatic(structs) ? Keeper.give(structs) : structs;
    }

    static void set(MemorySegment struct, long offset, MemorySegment value) {
        Keeper keeper = Keeper.of(struct);
        if (keeper == null && struct.isNative()) {
            refuseLeak(struct, value);
        }
        struct.set(ADDRESS, offset, value);
        if (!struct.isNative() || Arenas.isBuffer(struct)) {
            return;
        }
        long address = struct.address() + offset;
        if (keeper != null) {
            keeper.kept.put(address, value);
            return;
        }
        Slot slot = SLOTS.get(address);
        if (slot == null || !slot.refersTo(struct.scope())) {
            Slot added = new Slot(struct.scope());
            Arenas.onEnd(struct, () -> SLOTS.remove(address, added));
            SLOTS.put(address, added);
            slot = added;
        }
        slot.set(struct, value);
    }

    /** The table releases a target only when the struct's arena ends. This refuses cases where it might never end. */
    private static void refuseLeak(MemorySegment struct, MemorySegment value) {
        if (Arenas.isBuffer(struct) && !isBare(value)) {
            throw new IllegalArgumentException("a pointer in a ByteBuffer cannot keep its target, since nothing tells"
                    + " when the buffer ends: allocate the struct or array in an Arena");
        }
        if (Arenas.isAutomatic(struct) && Keeper.of(value) != null) {
            throw new IllegalArgumentException("plain automatic memory cannot keep a callback or a struct with"
                    + " pointers, which could keep its arena in turn: make the struct with allocate(arena)");
        }
    }

    /** The segment that a pointer was set from, or if it was written in another way its bare address. */
    static MemorySegment get(MemorySegment struct, long offset) {
        MemorySegment bare = struct.get(ADDRESS_UNALIGNED, offset);
        if (bare.address() == 0 || !struct.isNative()) {
            return bare;
        }
        long address = struct.address() + offset;
        Keeper keeper = Keeper.of(struct);
        if (keeper != null) {
            return keeper.kept.get(address) instanceof MemorySegment set && set.address() == bare.address()
                    ? set
                    : bare;
        }
        Slot slot = SLOTS.get(address);
        Target target = slot == null ? null : slot.target;
        return target != null && target.address() == bare.address() ? target.segmentFor(struct) : bare;
    }

    /** Copies a struct of the size of {@code to}, with the segments that its pointers were set from. */
    static void copy(MemorySegment from, MemorySegment to) {
        MemorySegment.copy(from, 0, to, 0, to.byteSize());
        for (long offset = 0; offset + Long.BYTES <= to.byteSize(); offset += Long.BYTES) {
            MemorySegment pointer = get(from, offset);
            if (!isBare(pointer)) {
                set(to, offset, pointer);
            }
        }
    }

    /** Whether a pointer is only an address, which is taken on trust. */
    static boolean isBare(MemorySegment pointer) {
        return pointer.byteSize() == 0 && Arenas.isGlobal(pointer);
    }

    private sealed interface Target {
        long address();

        MemorySegment segmentFor(MemorySegment struct);
    }

    /** {@code tied} is the arena that {@link Ties} knows the struct's to keep, or null. */
    private record Strong(MemorySegment segment, Scope tied) implements Target {
        @Override
        public long address() {
            return segment.address();
        }

        @Override
        public MemorySegment segmentFor(MemorySegment struct) {
            return segment;
        }
    }

    /** For a segment whose arena keeps the struct's. {@code arena} is null if it is the struct's own. */
    private record Weak(WeakReference<Scope> arena, long address, long size, boolean readOnly) implements Target {
        Weak(WeakReference<Scope> arena, MemorySegment value) {
            this(arena, value.address(), value.byteSize(), value.isReadOnly());
        }

        @Override
        public MemorySegment segmentFor(MemorySegment struct) {
            Scope scope = arena == null ? struct.scope() : arena.get();
            if (scope == null) {
                throw new IllegalStateException("a struct points into an automatic arena that pointed back, and has"
                        + " ended: make both structs with their allocate method, or keep both arenas reachable");
            }
            MemorySegment segment = Arenas.within(scope, address, size);
            return readOnly ? segment.asReadOnly() : segment;
        }
    }

    /** Refers to the scope of the struct. */
    private static final class Slot extends WeakReference<Scope> {
        volatile Target target;

        Slot(Scope scope) {
            super(scope);
        }

        synchronized void set(MemorySegment struct, MemorySegment value) {
            if (target instanceof Strong before && before.tied != null) {
                Ties.untie(struct.scope(), before.tied);
            }
            Scope arena = Arenas.isAutomatic(struct) && Arenas.isAutomatic(value) ? value.scope() : null;
            if (value.scope() == struct.scope()) {
                target = new Weak(null, value);
            } else if (arena == null || Ties.tie(struct.scope(), arena)) {
                target = new Strong(value, arena);
            } else {
                target = new Weak(new WeakReference<>(arena), value);
            }
        }
    }
}
