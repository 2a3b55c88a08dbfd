package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** What the driver tells of a graph's nodes. It lists them, in a copy too, in the order they were added. */
final class Nodes {
    /** The graphs inside each conditional node, which the driver tells only when it makes them. */
    static final Map<Long, long[]> BODIES = new ConcurrentHashMap<>();

    private static final Entry NODES_OF = Driver.entry("cuGraphGetNodes");
    private static final Entry TYPE_OF = Driver.entry("cuGraphNodeGetType");
    private static final Entry CHILD_OF = Driver.entry("cuGraphChildGraphNodeGetGraph");
    private static final Entry DEPENDENCIES = Driver.entry("cuGraphNodeGetDependencies");
    private static final Entry DEPENDENCIES_WITH_DATA = Driver.entry("cuGraphNodeGetDependencies_v2");
    private static final Entry EDGES = Driver.entry("cuGraphGetEdges");
    private static final Entry EDGES_WITH_DATA = Driver.entry("cuGraphGetEdges_v2");
    private static final long[] NONE = {};

    /** Edge {@code i} makes {@code to[i]} depend on {@code from[i]}. */
    record Edges(long[] from, long[] to) {}

    private Nodes() {}

    static long[] of(long graph) {
        return columns(graph, 1, (into, step, count) -> NODES_OF.callQuietly(graph, into, count, 0))[0];
    }

    /** In the order of their edges. The driver refuses to leave out an edge's data, if that has any. */
    static long[] dependenciesOf(long node) {
        return columns(node, 2, (into, step, count) -> {
            int result = DEPENDENCIES_WITH_DATA.callQuietly(node, into, into + step, count);
            return result == CUDA_SUCCESS ? result : DEPENDENCIES.callQuietly(node, into, count, 0);
        })[0];
    }

    /** In no particular order. */
    static Edges edgesOf(long graph) {
        long[][] found = columns(graph, 3, (into, step, count) -> {
            int result = EDGES_WITH_DATA.callQuietly(graph, into, into + step, into + 2 * step, count, 0);
            return result == CUDA_SUCCESS ? result : EDGES.callQuietly(graph, into, into + step, count);
        });
        return new Edges(found[0], found[1]);
    }

    /** Those of a graph's nodes on which nothing depends, in the same order. */
    static List<Long> sinksAmong(long[] nodes, Edges edges) {
        long[] from = edges.from.clone();
        Arrays.sort(from);
        List<Long> sinks = new ArrayList<>();
        for (long node : nodes) {
            if (Arrays.binarySearch(from, node) < 0) {
                sinks.add(node);
            }
        }
        return sinks;
    }

    static int typeOf(long node) {
        return (int) Driver.ask(TYPE_OF, node);
    }

    /** The graphs that are directly inside a node. */
    static long[] graphsIn(long node) {
        return node == 0 ? NONE : graphsIn(node, typeOf(node));
    }

    static long[] graphsIn(long node, int type) {
        return type == Cuda.CU_GRAPH_NODE_TYPE_GRAPH
                ? new long[] {Driver.ask(CHILD_OF, node)}
                : BODIES.getOrDefault(node, NONE);
    }

    /** The nodes of these graphs, however deep. */
    static List<Long> allOf(long... graphs) {
        List<Long> all = new ArrayList<>();
        addAll(graphs, all);
        return all;
    }

    static List<Long> allIn(long node) {
        return allOf(graphsIn(node));
    }

    private static void addAll(long[] graphs, List<Long> all) {
        for (long graph : graphs) {
            for (long node : of(graph)) {
                all.add(node);
                addAll(graphsIn(node), all);
            }
        }
    }

    /** Fills arrays of words that lie {@code step} bytes apart. Both are 0 to ask only for the count. */
    private interface Lister {
        int call(long into, long step, long count);
    }

    private static long[][] columns(long handle, int arrays, Lister lister) {
        MemorySegment count = Scratch.zeroed();
        boolean told = handle != 0 && lister.call(0, 0, count.address()) == CUDA_SUCCESS;
        int length = told ? (int) count.get(JAVA_LONG, 0) : 0;
        long[][] columns = new long[arrays][length];
        if (length > 0) {
            try (Arena arena = Arena.ofConfined()) {
                long step = (long) length * Long.BYTES;
                MemorySegment words = arena.allocate(arrays * step, Long.BYTES);
                lister.call(words.address(), step, count.address());
                for (int i = 0; i < arrays; i++) {
                    MemorySegment.copy(words, JAVA_LONG, i * step, columns[i], 0, length);
                }
            }
        }
        return columns;
    }
}
