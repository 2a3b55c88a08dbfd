package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The order of a graph's sinks, the nodes on which nothing depends. An update pairs nodes by it,
 * and no call tells it. It is the order in which they became sinks: by being added, by the end of
 * a capture, or by losing their last dependent.
 */
final class Sinks {
    /** For the nodes whose place is not that in which they were added. */
    static final Map<Long, Place> PLACES = new ConcurrentHashMap<>();

    private static final int UNKNOWN = -1;

    /** An index among the last nodes of a capture, or UNKNOWN. Compared by identity, since handles are reused. */
    static final class Place {
        private final int index;

        private Place(int index) {
            this.index = index;
        }

        Place copy() {
            return new Place(index);
        }
    }

    private Sinks() {}

    /** Sorts sinks that are in the order they were added. Gives null if that cannot be done. */
    static List<Long> inOrder(List<Long> sinks) {
        List<Long> sorted = new ArrayList<>(sinks);
        sorted.sort(Comparator.comparing(Sinks::indexOf));
        return sorted.size() > 1 && indexOf(sorted.getFirst()) == UNKNOWN ? null : sorted;
    }

    /** {@code last} is what the capture's next work would have depended on. */
    static void captured(long graph, List<Long> last) {
        List<Long> sinks = Nodes.sinksAmong(Nodes.of(graph), Nodes.edgesOf(graph));
        if (sinks.size() > 1) {
            sinks.forEach(sink -> PLACES.put(sink, new Place(UNKNOWN)));
            for (int index = last.size() - 1; index >= 0; index--) {
                PLACES.replace(last.get(index), new Place(index));
            }
        }
    }

    static void removesEdges(Call call, MemorySegment from, long count) {
        if (from.address() != 0) {
            call.onSuccess(() -> lostDependent(from.asSlice(0, count * Long.BYTES).toArray(JAVA_LONG_UNALIGNED)));
        }
    }

    static void destroysNode(Call call, long node) {
        long[] dependencies = Nodes.dependenciesOf(node);
        call.onSuccess(() -> lostDependent(dependencies));
    }

    private static int indexOf(long sink) {
        Place place = PLACES.get(sink);
        return place == null ? Integer.MAX_VALUE : place.index;
    }

    private static void lostDependent(long[] nodes) {
        for (long node : nodes) {
            PLACES.put(node, new Place(UNKNOWN));
        }
    }
}
