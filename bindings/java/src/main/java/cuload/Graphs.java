package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What the nodes of graphs use. A node does not tell its graph, so this goes by node, and asks the
 * driver for a graph's nodes when the graph is copied or destroyed. While no node uses anything,
 * it asks nothing.
 */
@SuppressWarnings("restricted")
final class Graphs {
    private static final Entry NODES_OF = new Entry("cuGraphGetNodes");
    private static final Entry TYPE_OF = new Entry("cuGraphNodeGetType");
    private static final Entry CHILD_OF = new Entry("cuGraphChildGraphNodeGetGraph");
    private static final Entry FIND_IN_CLONE = new Entry("cuGraphNodeFindInClone");

    private static final Map<Long, List<Kept>> KEPT_BY_NODE = new ConcurrentHashMap<>();
    /** The graphs inside each conditional node, which the driver tells only when it makes them. */
    private static final Map<Long, long[]> BODIES = new ConcurrentHashMap<>();

    private Graphs() {}

    static void addsNode(Call call, MemorySegment nodeOut) {
        if (!call.kept.isEmpty() || call.bodies != null) {
            call.onSuccess(() -> {
                long node = nodeOut.get(JAVA_LONG_UNALIGNED, 0);
                keep(node, call.kept);
                if (call.bodies != null) {
                    BODIES.put(node, call.bodies.get());
                }
            });
        }
    }

    /** The call adds a conditional node, and points a member of its parameters at the new graphs. */
    static void makesBodies(Call call, MemorySegment params, long offset, long count) {
        call.bodies = () -> {
            long array = params.get(JAVA_LONG_UNALIGNED, offset);
            return MemorySegment.ofAddress(array).reinterpret(array == 0 ? 0 : count * Long.BYTES).toArray(JAVA_LONG);
        };
    }

    /** The call gives a node a copy of a whole graph. */
    static void embeds(Call call, long graph) {
        keptBy(graph).values().forEach(call.kept::addAll);
    }

    static void setsNode(Call call, long node, MemorySegment params, long size) {
        List<Kept> before = keptByNode(node);
        if (!before.isEmpty() || !call.kept.isEmpty()) {
            carryOver(call, before, params, size);
            call.onSuccess(() -> keep(node, call.kept));
        }
    }

    /** The pointers that the call reads back become what the node was given, as if by their setters. */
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

    /** Parameters may point at what the node had by a bare address, as when they were copied as bytes. */
    static void carryOver(Call call, List<Kept> before, MemorySegment params, long size) {
        for (long offset = 0; params.address() != 0 && offset + Long.BYTES <= size; offset += Long.BYTES) {
            long word = params.get(JAVA_LONG_UNALIGNED, offset);
            for (Kept old : before) {
                if (old.covers(word) && call.kept.stream().noneMatch(given -> given.covers(word))) {
                    call.kept.add(old);
                }
            }
        }
    }

    static void clones(Call call, MemorySegment cloneOut, long graph) {
        if (KEPT_BY_NODE.isEmpty()) {
            return;
        }
        call.onSuccess(() -> {
            long clone = cloneOut.get(JAVA_LONG_UNALIGNED, 0);
            for (long node : nodesOf(graph)) {
                List<Kept> kept = withInnerNodes(node).stream().flatMap(each -> keptByNode(each).stream()).toList();
                MemorySegment out = Driver.scratch();
                if (!kept.isEmpty() && Driver.call(FIND_IN_CLONE, out.address(), node, clone, 0, 0, 0) == 0) {
                    keep(out.get(JAVA_LONG, 0), kept);
                }
            }
        });
    }

    static void destroysNode(Call call, long node) {
        if (!isUnused()) {
            call.onSuccess(forgetting(withInnerNodes(node)));
        }
    }

    static void destroys(Call call, long graph) {
        if (!isUnused()) {
            call.onSuccess(forgetting(allNodesOf(graph)));
        }
    }

    /** In place of whatever the node kept before. */
    static void keep(long node, List<Kept> kept) {
        Kept.releaseAll(kept.isEmpty() ? KEPT_BY_NODE.remove(node) : KEPT_BY_NODE.put(node, Kept.retainAll(kept)));
    }

    static List<Kept> keptByNode(long node) {
        return KEPT_BY_NODE.getOrDefault(node, List.of());
    }

    /** By node, for those that keep anything, however deep in the graph. */
    static Map<Long, List<Kept>> keptBy(long graph) {
        return KEPT_BY_NODE.isEmpty() ? Map.of() : entries(KEPT_BY_NODE, allNodesOf(graph));
    }

    /**
     * An action for when these nodes have ended. It drops only what they have now, since another
     * thread's new node may by then have one of their handles.
     */
    static Runnable forgetting(List<Long> nodes) {
        Map<Long, List<Kept>> kept = entries(KEPT_BY_NODE, nodes);
        Map<Long, long[]> bodies = entries(BODIES, nodes);
        return () -> {
            bodies.forEach(BODIES::remove);
            kept.forEach((node, each) -> Kept.releaseIfStill(KEPT_BY_NODE, node, each));
        };
    }

    private static boolean isUnused() {
        return KEPT_BY_NODE.isEmpty() && BODIES.isEmpty();
    }

    private static <T> Map<Long, T> entries(Map<Long, T> table, List<Long> nodes) {
        Map<Long, T> found = new HashMap<>();
        nodes.forEach(node -> found.computeIfAbsent(node, table::get));
        return found;
    }

    private static List<Long> allNodesOf(long graph) {
        List<Long> all = new ArrayList<>();
        for (long node : nodesOf(graph)) {
            all.addAll(withInnerNodes(node));
        }
        return all;
    }

    private static List<Long> withInnerNodes(long node) {
        List<Long> all = new ArrayList<>(List.of(node));
        if (node != 0 && Driver.ask(TYPE_OF, node) == Cuda.CU_GRAPH_NODE_TYPE_GRAPH) {
            all.addAll(allNodesOf(Driver.ask(CHILD_OF, node)));
        }
        for (long body : BODIES.getOrDefault(node, new long[0])) {
            all.addAll(allNodesOf(body));
        }
        return all;
    }

    private static long[] nodesOf(long graph) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment count = arena.allocate(JAVA_LONG);
            if (graph != 0) {
                Driver.call(NODES_OF, graph, 0, count.address(), 0, 0, 0);
            }
            MemorySegment nodes = arena.allocate(JAVA_LONG, count.get(JAVA_LONG, 0));
            if (nodes.byteSize() > 0) {
                Driver.call(NODES_OF, graph, nodes.address(), count.address(), 0, 0, 0);
            }
            return nodes.toArray(JAVA_LONG);
        }
    }
}
