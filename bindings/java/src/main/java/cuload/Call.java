package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/**
 * One call whose arguments point at further memory, or stay in use after it returns. Generated code
 * first lists what the library is given. Another class, such as {@link Owners}, then adds the actions
 * that keep or release it. {@code what} is "function: parameter.member".
 */
final class Call {
    /** What the library may use after the call. */
    final List<Kept> kept = new ArrayList<>();
    /** The graphs that the call makes inside a conditional node, or null. */
    Supplier<long[]> bodies;
    /** The graph of which the call gives a node a copy, or 0. */
    long child;

    private final List<MemorySegment> held = new ArrayList<>();
    private final List<Runnable> onSuccess = new ArrayList<>();
    /** By the address of a pointer in a struct, what the library gets in its place. Null while empty. */
    private Map<Long, MemorySegment> substitutes;
    private Runnable onFailure;
    /** That of {@link #temporaryFor}, or null. */
    private Arena temporary;
    private int asSuccess = Library.SUCCESS;

    /** A pointer in a struct, through which the library reads {@code count} elements. */
    void reads(String what, MemorySegment pointer, long count, int size) {
        if (!Pointers.isBare(pointer)) {
            Checks.reads(what, pointer, count, size);
            uses(what, pointer);
        }
    }

    void writes(String what, MemorySegment pointer, long count, int size) {
        if (!Pointers.isBare(pointer)) {
            Checks.writes(what, pointer, count, size);
            uses(what, pointer);
        }
    }

    void readsString(String what, MemorySegment pointer) {
        if (!Pointers.isBare(pointer)) {
            uses(what, pointer);
            Checks.string(what, pointer);
        }
    }

    /** The segment's arena must be open, and stays so until the call and its actions have run. */
    void uses(String what, MemorySegment segment) {
        if (Arenas.isGlobal(segment)) {
            return;
        }
        Arenas.requireOpen(what, segment);
        if (!segment.isAccessibleBy(Thread.currentThread())) {
            throw new WrongThreadException(what + " is in an arena that is confined to another thread");
        }
        if (Callbacks.registered || !Arenas.isStable(segment)) {
            held.add(segment);
        }
    }

    /** Memory that the library may use after the call. */
    void keeps(String what, MemorySegment segment) {
        if (!Arenas.isGlobal(segment)) {
            uses(what, segment);
            kept.add(new Kept.Memory(what, segment));
        } else if (!Pointers.isBare(segment)) {
            kept.add(new Kept.Lasting(segment));
        }
    }

    /** A function that the library may call after the call. */
    void keepsCallback(String what, MemorySegment pointer) {
        if (pointer.address() == 0) {
            return;
        }
        uses(what, pointer);
        Stub stub = Stub.at(pointer.address());
        if (stub != null) {
            stub.requireTarget(what);
            kept.add(stub);
        } else if (Arenas.isCloseable(pointer)) {
            throw new IllegalArgumentException(
                    what + " could outlive its arena: make it with the allocate method of its interface");
        } else {
            keeps(what, pointer);
        }
    }

    /** Memory for the library to get in place of the program's segment, until the call ends. */
    MemorySegment temporaryFor(String what, MemorySegment own, long size) {
        uses(what, own);
        if (temporary == null) {
            temporary = Arena.ofConfined();
        }
        return temporary.allocate(size, Long.BYTES);
    }

    void substitutes(long pointerAddress, MemorySegment value) {
        if (substitutes == null) {
            substitutes = new HashMap<>();
        }
        substitutes.put(pointerAddress, value);
    }

    /** What to pass for structs of this size in all: a copy, if any of their pointers has a substitute. */
    MemorySegment withSubstitutes(MemorySegment structs, long size) {
        if (substitutes == null) {
            return structs;
        }
        MemorySegment copy = Arena.ofAuto().allocate(size, Long.BYTES).copyFrom(structs.asSlice(0, size));
        substitutes.forEach((address, value) -> copy.set(ADDRESS, address - structs.address(), value));
        return copy;
    }

    void onSuccess(Runnable action) {
        onSuccess.add(action);
    }

    /** The action also runs if the call throws. */
    void onFailure(Runnable action) {
        onFailure = action;
    }

    /** Turns this failure into success, where the binding has already done what the call is for. */
    void takeForSuccess(int result) {
        asSuccess = result;
    }

    /** Whether the library can simply be called. That spares a first call the linking of a lambda. */
    boolean isPlain() {
        boolean acts = !onSuccess.isEmpty() || onFailure != null || temporary != null;
        return held.isEmpty() && !acts && asSuccess == Library.SUCCESS;
    }

    int run(IntSupplier library) {
        boolean[] succeeded = {false};
        try {
            return holdingFrom(0, () -> {
                int result = library.getAsInt();
                succeeded[0] = result == Library.SUCCESS || result == asSuccess;
                if (!succeeded[0]) {
                    return result;
                }
                onSuccess.forEach(Runnable::run);
                return Library.SUCCESS;
            });
        } finally {
            if (!succeeded[0] && onFailure != null) {
                onFailure.run();
            }
            if (temporary != null) {
                temporary.close();
            }
            Reference.reachabilityFence(held);
        }
    }

    /** Holds each closeable arena once, since each takes a downcall's worth of stack. */
    private int holdingFrom(int first, IntSupplier code) {
        for (int i = first; i < held.size(); i++) {
            MemorySegment segment = held.get(i);
            if (Arenas.isCloseable(segment)) {
                int next = i + 1;
                held.subList(next, held.size()).removeIf(other -> other.scope() == segment.scope());
                return Arenas.holding(segment, () -> holdingFrom(next, code));
            }
        }
        return code.getAsInt();
    }
}
