package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.LongSupplier;

/** Objects that use what they were given until they end: linkers, libraries, programs and callbacks. */
final class Owners {
    private static final Map<Handle, List<Kept>> KEPT = new ConcurrentHashMap<>();
    /** The context of each that ends with one. */
    private static final Map<Handle, Long> CONTEXTS = new ConcurrentHashMap<>();
    /** What is kept for objects whose destruction the binding cannot see. */
    private static final Queue<List<Kept>> FOR_GOOD = new ConcurrentLinkedQueue<>();

    private record Handle(String type, long value) {}

    private Owners() {}

    static void creates(Call call, String type, MemorySegment handleOut) {
        if (call.kept.isEmpty() && KEPT.isEmpty()) {
            return;
        }
        call.onSuccess(() -> {
            if (handleOut.address() == 0) {
                FOR_GOOD.add(Kept.retainAll(call.kept));
                return;
            }
            // This drops the entry of an earlier object with the same handle, if other code destroyed that.
            keep(new Handle(type, handleOut.get(JAVA_LONG_UNALIGNED, 0)), call.kept);
        });
    }

    /** For an object that ends with the context that is current once it has been made. */
    static void createsIn(Call call, String type, MemorySegment handleOut, LongSupplier context) {
        creates(call, type, handleOut);
        if (!call.kept.isEmpty() && handleOut.address() != 0) {
            call.onSuccess(
                    () -> CONTEXTS.put(new Handle(type, handleOut.get(JAVA_LONG_UNALIGNED, 0)), context.getAsLong()));
        }
    }

    /** The object keeps what the call is given, in place of what it had. */
    static void gives(Call call, String type, long value) {
        call.onSuccess(() -> keep(new Handle(type, value), call.kept));
    }

    /** Gives the action that releases this context's objects, to run once it has ended. */
    static Runnable endingWith(long context) {
        Map<Handle, List<Kept>> inContext = new HashMap<>();
        CONTEXTS.forEach((handle, its) -> {
            if (its == context) {
                inContext.computeIfAbsent(handle, KEPT::get);
            }
        });
        return () -> inContext.forEach((handle, kept) -> {
            CONTEXTS.remove(handle, context);
            Kept.releaseIfStill(KEPT, handle, kept);
        });
    }

    /** A library compiles at the first use of a kernel, in a call that does not name the library. */
    static void loadsLibrary(Call call, String type, MemorySegment handleOut) {
        for (Kept each : call.kept) {
            if (each instanceof Kept.Memory memory && Arenas.isCloseable(memory.segment())) {
                throw new IllegalArgumentException(memory.what() + " is written until the library is unloaded:"
                        + " allocate it, and any log, in Arena.ofAuto()");
            }
        }
        creates(call, type, handleOut);
    }

    /** The image to pass. Unless an option says that it is preserved, the driver copies it. */
    static MemorySegment image(Call call, String what, MemorySegment image, long optionCount) {
        if (optionCount == 0 || Arenas.isGlobal(image)) {
            return image;
        }
        MemorySegment lasting = Arenas.isCloseable(image)
                ? Arena.ofAuto().allocate(image.byteSize(), Long.BYTES).copyFrom(image)
                : image;
        call.keeps(what, lasting);
        return lasting;
    }

    /** The pointer to pass for a callback that the object makes once, at its end. */
    static MemorySegment destructor(Call call, MemorySegment callback) {
        Kept function = call.kept.isEmpty() ? null : call.kept.getFirst();
        if (function instanceof Kept.Memory) {
            call.onSuccess(() -> FOR_GOOD.add(call.kept));
        }
        return function instanceof Stub stub ? MemorySegment.ofAddress(Callbacks.once(call, stub).address()) : callback;
    }

    /** The call may touch whatever the object keeps. */
    static void uses(Call call, String type, long value) {
        for (Kept each : keptBy(type, value)) {
            if (each instanceof Kept.Memory memory) {
                call.uses(memory.what(), memory.segment());
            }
        }
    }

    static void destroys(Call call, String type, long value) {
        List<Kept> kept = keptBy(type, value);
        if (!kept.isEmpty()) {
            CONTEXTS.remove(new Handle(type, value));
            call.onSuccess(() -> Kept.releaseIfStill(KEPT, new Handle(type, value), kept));
        }
    }

    /** For a handle in a segment that has been checked. Most programs keep nothing, and are spared the read. */
    static void destroys(Call call, String type, MemorySegment handle) {
        if (!KEPT.isEmpty()) {
            destroys(call, type, Checks.count(handle, Long.BYTES));
        }
    }

    private static void keep(Handle handle, List<Kept> kept) {
        Kept.releaseAll(kept.isEmpty() ? KEPT.remove(handle) : KEPT.put(handle, Kept.retainAll(kept)));
    }

    private static List<Kept> keptBy(String type, long value) {
        return KEPT.isEmpty() ? List.of() : KEPT.getOrDefault(new Handle(type, value), List.of());
    }
}
