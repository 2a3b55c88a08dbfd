package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import cuload.Topology.Pair;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What executable graphs use: each has its own copy of what its graph's nodes did. Whatever graph
 * it is later updated from, the program names its nodes by those of the first.
 */
final class Executables {
    private static final Map<Long, Executable> BY_HANDLE = new ConcurrentHashMap<>();
    /** Stands for the nodes of an executable graph that are not known. */
    private static final List<Long> NO_NODE = List.of(0L);

    /** What some nodes keep until the last of them has been given something else. */
    private static final class Share {
        final List<Kept> kept;
        int nodes;

        Share(List<Kept> kept, int nodes) {
            this.kept = Kept.retainAll(kept);
            this.nodes = nodes;
        }

        void leave() {
            if (--nodes == 0) {
                Kept.releaseAll(kept);
            }
        }
    }

    private static final class Executable {
        /** That of the first graph, or null if another library instantiated it. */
        final Topology topology;

        private final Map<Long, Share> byNode = new HashMap<>();
        /** Null until a launch needs it again. */
        private volatile List<Kept> all = List.of();

        Executable(Topology topology) {
            this.topology = topology;
        }

        synchronized List<Kept> get(long node) {
            Share share = byNode.get(node);
            return share == null ? List.of() : share.kept;
        }

        synchronized void set(List<Long> nodes, List<Kept> given) {
            List<Kept> kept = given.stream().filter(Kept::canEnd).toList();
            Share share = new Share(kept, nodes.size());
            for (long node : nodes) {
                Share before = kept.isEmpty() ? byNode.remove(node) : byNode.put(node, share);
                if (before != null) {
                    before.leave();
                }
            }
            all = null;
        }

        void take(List<Pair> pairs) {
            for (Pair pair : pairs) {
                List<Kept> kept = new ArrayList<>();
                pair.theirs().forEach(node -> kept.addAll(Graphs.keptByNode(node)));
                set(pair.ours().isEmpty() ? NO_NODE : pair.ours(), kept);
            }
        }

        synchronized void clear() {
            set(List.copyOf(byNode.keySet()), List.of());
        }

        List<Kept> all() {
            List<Kept> known = all;
            return known != null ? known : gather();
        }

        private synchronized List<Kept> gather() {
            all = byNode.values().stream().distinct().flatMap(share -> share.kept.stream()).toList();
            return all;
        }
    }

    private Executables() {}

    static void instantiates(Call call, MemorySegment handleOut, long graph) {
        List<Long> nodes = Nodes.allOf(graph);
        if (nodes.stream().anyMatch(Executables::mayKeep)) {
            Executable executable = new Executable(new Topology(graph));
            call.onSuccess(() -> {
                for (Long node : nodes) {
                    List<Kept> kept = Graphs.keptByNode(node);
                    if (Kept.anyCanEnd(kept)) {
                        executable.set(List.of(node), kept);
                    }
                }
                clear(BY_HANDLE.put(handleOut.get(JAVA_LONG_UNALIGNED, 0), executable));
            });
        } else if (!BY_HANDLE.isEmpty()) {
            call.onSuccess(() -> clear(BY_HANDLE.remove(handleOut.get(JAVA_LONG_UNALIGNED, 0))));
        }
    }

    static void updates(Call call, long handle, long graph) {
        if (Graphs.keepsWhatCanEnd(graph)) {
            call.onSuccess(() -> {
                Executable executable = of(handle);
                executable.clear();
                executable.take(executable.topology == null
                        ? List.of(new Pair(NO_NODE, Nodes.allOf(graph)))
                        : executable.topology.pairsWith(graph));
            });
        } else if (BY_HANDLE.containsKey(handle)) {
            call.onSuccess(() -> clear(BY_HANDLE.get(handle)));
        }
    }

    static void setsNode(Call call, long handle, long node, MemorySegment params, long size) {
        Executable executable = BY_HANDLE.get(handle);
        if (call.child != 0) {
            setsChild(call, handle, node, executable == null ? null : executable.topology);
            return;
        }
        List<Kept> before = executable == null ? List.of() : executable.get(node);
        Graphs.carryOver(call, Graphs.keptByNode(node), params, size);
        Graphs.carryOver(call, before, params, size);
        if (!before.isEmpty() || Kept.anyCanEnd(call.kept)) {
            call.onSuccess(() -> of(handle).set(List.of(node), call.kept));
        }
    }

    static void launches(Call call, long handle, long stream) {
        Executable executable = BY_HANDLE.get(handle);
        List<Kept> kept = executable == null ? List.of() : executable.all();
        if (kept.isEmpty()) {
            return;
        }
        if (Streams.isCapturing(stream)) {
            call.kept.addAll(kept);
            Captures.captures(call, stream);
        } else {
            Streams.runs(call, stream, kept);
        }
    }

    static void destroys(Call call, long handle) {
        Executable executable = BY_HANDLE.get(handle);
        if (executable != null) {
            call.onSuccess(() -> {
                BY_HANDLE.remove(handle, executable);
                executable.clear();
            });
        }
    }

    private static void setsChild(Call call, long handle, long node, Topology topology) {
        if (topology != null) {
            call.onSuccess(() -> of(handle).take(topology.pairsOfChild(node, call.child)));
        } else if (BY_HANDLE.containsKey(handle) || Graphs.keepsWhatCanEnd(call.child)) {
            call.onSuccess(() -> of(handle).take(List.of(new Pair(List.of(node), Nodes.allOf(call.child)))));
        }
    }

    /** Whether a node keeps anything, or could after an update. */
    private static boolean mayKeep(long node) {
        int type = Nodes.typeOf(node);
        return type == Cuda.CU_GRAPH_NODE_TYPE_MEMCPY
                || type == Cuda.CU_GRAPH_NODE_TYPE_HOST
                || !Graphs.keptByNode(node).isEmpty();
    }

    private static Executable of(long handle) {
        return BY_HANDLE.computeIfAbsent(handle, first -> new Executable(null));
    }

    private static void clear(Executable executable) {
        if (executable != null) {
            executable.clear();
        }
    }
}
