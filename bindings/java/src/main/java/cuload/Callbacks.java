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

    /** The arena is only one of those that retain the stub. */
    static <T> MemorySegment allocate(Arena arena, Class<T> type, FunctionDescriptor descriptor, T callback) {
        MemorySegment lifetime = MemorySegment.NULL.reinterpret(arena, null);
        Critical.forbid();
        Stub stub = Stub.of(type, "invoke", descriptor, callback);
        try {
            Arenas.onEnd(lifetime, stub::release);
        } catch (RuntimeException closed) {
            stub.release();
            throw closed;
        }
        return Arenas.within(lifetime, stub.address(), 0);
    }

    /** A pointer for the driver to call once, after which the binding lets go of the callback. */
    static MemorySegment once(Call call, MemorySegment callback) {
        Stub stub = Stub.at(callback.address());
        if (stub == null) {
            return callback;
        }
        Stub once = stub.once();
        call.onFailure(once::release);
        return MemorySegment.ofAddress(once.address());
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
