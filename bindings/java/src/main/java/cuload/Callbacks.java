package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;

/** What the callback types share. */
@SuppressWarnings("restricted")
final class Callbacks {
    /**
     * Whether the driver may call Java from any entry point, as it calls a log callback from one
     * that fails. The callback could close an arena that the call is using, so from then on every
     * call holds its arenas.
     */
    static volatile boolean registered;

    private Callbacks() {}

    /**
     * Makes a function pointer. The arena retains its stub, and so may the library. An automatic arena
     * would never end if it kept a callback that refers to it, so there the returned segment keeps that.
     */
    static <T> MemorySegment allocate(Arena arena, Class<T> type, FunctionDescriptor descriptor, T callback) {
        MemorySegment lifetime = MemorySegment.NULL.reinterpret(arena, null);
        Stub stub = Stub.of(type, "invoke", descriptor, callback);
        if (Arenas.isAutomatic(lifetime)) {
            stub.reserveFor(lifetime);
            MemorySegment pointer = stub.segment();
            stub.release();
            return pointer;
        }
        try {
            Arenas.onEnd(lifetime, stub::release);
        } catch (RuntimeException closed) {
            stub.release();
            throw closed;
        }
        return Arenas.within(lifetime.scope(), stub.address(), 0);
    }

    /** A stub for the driver to call once, after which the binding lets go of the callback. */
    static Stub once(Call call, Stub callback) {
        Stub once = callback.once();
        call.onFailure(once::release);
        return once;
    }

    /** A pointer from the driver, as a segment of the size that it points at. */
    static MemorySegment sized(MemorySegment pointer, long size) {
        return pointer.address() == 0 ? pointer : pointer.reinterpret(size);
    }

    /** An exception that left a callback would end the JVM. */
    static void report(Throwable thrown) {
        Thread thread = Thread.currentThread();
        try {
            thread.getUncaughtExceptionHandler().uncaughtException(thread, thrown);
        } catch (Throwable ignored) {
            // As for a thread that dies, what the handler throws is dropped.
        }
    }
}
