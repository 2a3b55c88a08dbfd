package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * What the nodes of graphs use. The driver cannot say which graph a node is in, so the tables are by
 * node, and the driver is asked for a graph's nodes when the graph is copied or destroyed. While the
 * tables are empty, it is asked nothing.
 */
@SuppressWarnings("restricted")
final class Graphs {
    private static final Map<Long, List<Kept>> KEPT_BY_NODE = new ConcurrentHashMap<>();
    /** The arrays that were last read back from each node, which a struct's bytes may still point at. */
    private static final Map<Long, List<MemorySegment>> READ_BACK = new ConcurrentHashMap<>();

    private Graphs() {}

    static void addsNode(Call call, MemorySegment nodeOut, long graph) {
        if (call.kept.isEmpty() && call.bodies == null && call.child == 0) {
            return;
        }
        Consumer<List<Long>> copy = copying(call.child);
        call.onSuccess(() -> {
            long node = nodeOut.get(JAVA_LONG_UNALIGNED, 0);
            keep(node, call.kept);
            if (call.child != 0) {
                copy.accept(Nodes.allIn(node));
            }
            if (call.bodies != null) {
                Nodes.BODIES.put(node, call.bodies.get());
            }
            Captures.added(graph, node);
        });
    }

    /** The call adds a conditional node, and points a member of its parameters at the new graphs. */
    static void makesBodies(Call call, MemorySegment params, long offset, long count) {
        call.bodies = () -> {
            long array = params.get(JAVA_LONG_UNALIGNED, offset);
            return MemorySegment.ofAddress(array).reinterpret(array == 0 ? 0 : count * Long.BYTES).toArray(JAVA_LONG);
        };
    }

    static void setsNode(Call call, long node, MemorySegment params, long size) {
        if (call.child != 0 && !isUnused()) {
            Runnable forget = forgetting(Nodes.allIn(node));
            Consumer<List<Long>> copy = copying(call.child);
            call.onSuccess(() -> {
                copy.accept(Nodes.allIn(node));
                forget.run();
            });
        }
        List<Kept> before = keptByNode(node);
        if (!before.isEmpty() || !call.kept.isEmpty()) {
            carryOver(call, before, params, size);
            call.onSuccess(() -> keep(node, call.kept));
        }
    }

    /** Restores the segments that the node was given, for the pointers that the call reads back. */
    static void getsNode(Call call, long node, MemorySegment params, long size) {
        List<Kept> kept = keptByNode(node);
        if (kept.isEmpty()) {
            return;
        }
        call.onSuccess(() -> {
            for (long offset = 0; offset + Long.BYTES <= size; offset += Long.BYTES) {
                for (Kept each : kept) {
                    if (each.address() == params.get(JAVA_LONG_UNALIGNED, offset)) {
                        Pointers.set(params, offset, each.segment());
                    }
                }
            }
        });
    }

    /** The call reads back pointers to the driver's own arrays, which {@code copier} replaces. */
    static void getsArrays(Call call, long node, Consumer<ReadBack> copier) {
        call.onSuccess(() -> {
            ReadBack readBack = new ReadBack();
            copier.accept(readBack);
            if (!readBack.copies.isEmpty()) {
                READ_BACK.put(node, readBack.copies);
            }
        });
    }

    /** Parameters may point at what the node had by a bare address, as when they were copied as bytes. */
    static void carryOver(Call call, List<Kept> before, MemorySegment params, long size) {
        if (before.isEmpty() || params.address() == 0) {
            return;
        }
        for (long offset = 0; offset + Long.BYTES <= size; offset += Long.BYTES) {
            long word = params.get(JAVA_LONG_UNALIGNED, offset);
            for (Kept old : before) {
                if (old.covers(word) && call.kept.stream().noneMatch(given -> given.covers(word))) {
                    call.kept.add(old);
                }
            }
        }
    }

    static void clones(Call call, MemorySegment cloneOut, long graph) {
        if (!isUnused()) {
            Consumer<List<Long>> copy = copying(graph);
            call.onSuccess(() -> copy.accept(Nodes.allOf(cloneOut.get(JAVA_LONG_UNALIGNED, 0))));
        }
    }

    static void destroysNode(Call call, long node) {
        if (!isUnused()) {
            call.onSuccess(forgettingWithInner(node));
        }
        Sinks.destroysNode(call, node);
    }

    static void destroys(Call call, long graph) {
        if (!isUnused()) {
            call.onSuccess(forgetting(Nodes.allOf(graph)));
        }
    }

    /** In place of whatever the node kept before. */
    static void keep(long node, List<Kept> kept) {
        Kept.releaseAll(kept.isEmpty() ? KEPT_BY_NODE.remove(node) : KEPT_BY_NODE.put(node, Kept.retainAll(kept)));
    }

    static List<Kept> keptByNode(long node) {
        return KEPT_BY_NODE.getOrDefault(node, List.of());
    }

    static boolean keepsWhatCanEnd(long graph) {
        return !KEPT_BY_NODE.isEmpty() && Nodes.allOf(graph).stream().map(Graphs::keptByNode).anyMatch(Kept::anyCanEnd);
    }

    static Runnable forgettingWithInner(long node) {
        List<Long> nodes = new ArrayList<>(Nodes.allIn(node));
        nodes.add(node);
        return forgetting(nodes);
    }

    /**
     * An action for when these nodes have ended. It drops only what they have now, since another
     * thread's new node may by then have one of their handles.
     */
    private static Runnable forgetting(List<Long> nodes) {
        Map<Long, List<Kept>> kept = entries(KEPT_BY_NODE, nodes);
        Map<Long, List<MemorySegment>> readBack = entries(READ_BACK, nodes);
        Map<Long, long[]> bodies = entries(Nodes.BODIES, nodes);
        Map<Long, Sinks.Place> places = entries(Sinks.PLACES, nodes);
        return () -> {
            kept.forEach((node, each) -> Kept.releaseIfStill(KEPT_BY_NODE, node, each));
            readBack.forEach(READ_BACK::remove);
            bodies.forEach(Nodes.BODIES::remove);
            places.forEach(Sinks.PLACES::remove);
        };
    }

    /** An action that gives all the nodes of a copy of this graph what its own have now. */
    private static Consumer<List<Long>> copying(long graph) {
        List<Long> nodes = isUnused() ? List.of() : Nodes.allOf(graph);
        Map<Long, List<Kept>> kept = entries(KEPT_BY_NODE, nodes);
        Map<Long, Sinks.Place> places = entries(Sinks.PLACES, nodes);
        return copies -> {
            for (int i = 0; i < nodes.size(); i++) {
                keep(copies.get(i), kept.getOrDefault(nodes.get(i), List.of()));
                Sinks.Place place = places.get(nodes.get(i));
                Sinks.PLACES.compute(copies.get(i), (copy, stale) -> place == null ? null : place.copy());
            }
        };
    }

    private static boolean isUnused() {
        return KEPT_BY_NODE.isEmpty() && READ_BACK.isEmpty() && Nodes.BODIES.isEmpty() && Sinks.PLACES.isEmpty();
    }

    private static <T> Map<Long, T> entries(Map<Long, T> table, List<Long> nodes) {
        Map<Long, T> found = new HashMap<>();
        if (!table.isEmpty()) {
            nodes.forEach(node -> found.computeIfAbsent(node, table::get));
        }
        return found;
    }
}
