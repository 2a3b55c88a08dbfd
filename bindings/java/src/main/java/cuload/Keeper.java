package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Keeps a struct's targets or a callback alive while a segment in an automatic arena, or a slice, is reachable.
 *
 * <p>A static table cannot do that: if anything in it referred back to the arena, the arena would
 * never end. So the segment gets the scope of a shared arena that nobody can close, and one of that
 * arena's cleanup actions refers to the keeper. Only the scope refers to its actions, so the garbage
 * collector sees through any cycle.
 */
@SuppressWarnings("restricted")
final class Keeper {
    private static final Map<MemorySegment.Scope, Reference<Keeper>> BY_SCOPE =
            Collections.synchronizedMap(new WeakHashMap<>());

    /** By the address of the pointer, or of the callback, that stands for each. */
    final Map<Long, Object> kept = new ConcurrentHashMap<>();
    /** Keeps the automatic arena that the memory is in. */
    private final MemorySegment.Scope arena;

    private Keeper(MemorySegment.Scope arena) {
        this.arena = arena;
    }

    /** The same memory, with a keeper of its own. */
    static MemorySegment give(MemorySegment automatic) {
        Keeper keeper = new Keeper(automatic.scope());
        MemorySegment given = automatic.reinterpret(Arena.ofShared(), never -> Reference.reachabilityFence(keeper));
        BY_SCOPE.put(given.scope(), new WeakReference<>(keeper));
        return given;
    }

    /** Null if the segment has none. */
    static Keeper of(MemorySegment segment) {
        if (Arenas.isGlobal(segment) || Arenas.isConfined(segment)) {
            return null;
        }
        Reference<Keeper> found = BY_SCOPE.get(segment.scope());
        Keeper keeper = found == null ? null : found.get();
        Reference.reachabilityFence(segment);
        return keeper;
    }
}
