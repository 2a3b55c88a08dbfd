package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.ADDRESS_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The segments that pointers in structs were set from. They are kept by the address of the pointer
 * until the struct's arena ends, so every view, slice or array over that memory finds them.
 */
final class Pointers {
    private static final Map<Long, Slot> SLOTS = new ConcurrentHashMap<>();

    private Pointers() {}

    static void set(MemorySegment struct, long offset, MemorySegment value) {
        struct.set(ADDRESS, offset, value);
        if (!struct.isNative()) {
            return;
        }
        long address = struct.address() + offset;
        Slot slot = SLOTS.get(address);
        if (slot == null || !slot.refersTo(struct.scope())) {
            Slot added = new Slot(struct.scope());
            Arenas.onEnd(struct, () -> SLOTS.remove(address, added));
            SLOTS.put(address, added);
            slot = added;
        }
        // An automatic arena must not be kept by a pointer into itself.
        boolean inward = value.scope() == struct.scope();
        slot.target = new Target(inward ? null : value, value.address(), value.byteSize(), value.isReadOnly());
    }

    /** The segment that a pointer was set from, or if it was written in another way its bare address. */
    static MemorySegment get(MemorySegment struct, long offset) {
        MemorySegment bare = struct.get(ADDRESS_UNALIGNED, offset);
        Slot slot = bare.address() != 0 && struct.isNative() ? SLOTS.get(struct.address() + offset) : null;
        Target target = slot == null ? null : slot.target;
        if (target == null || target.address != bare.address()) {
            return bare;
        }
        if (target.segment != null) {
            return target.segment;
        }
        MemorySegment inward = Arenas.within(struct, target.address, target.size);
        return target.readOnly ? inward.asReadOnly() : inward;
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

    /** {@code segment} is null if it is in the struct's own arena. */
    private record Target(MemorySegment segment, long address, long size, boolean readOnly) {}

    /** Refers to the scope of the struct. */
    private static final class Slot extends WeakReference<MemorySegment.Scope> {
        volatile Target target;

        Slot(MemorySegment.Scope scope) {
            super(scope);
        }
    }
}
