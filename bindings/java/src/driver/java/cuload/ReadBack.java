package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.ADDRESS_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * Parameters that have just been read from a node. Their arrays are the driver's, have no size and
 * end with the node, so each is replaced by a copy, as if by its setter.
 */
@SuppressWarnings("restricted")
final class ReadBack {
    final List<MemorySegment> copies = new ArrayList<>();

    void array(MemorySegment struct, long offset, long count, int size) {
        MemorySegment array = struct.get(ADDRESS_UNALIGNED, offset);
        if (array.address() != 0) {
            MemorySegment copy = Arena.ofAuto().allocate(count * size, Long.BYTES);
            replace(struct, offset, copy.copyFrom(array.reinterpret(copy.byteSize())));
        }
    }

    void kernelParams(MemorySegment struct, long offset, long kernel) {
        MemorySegment array = struct.get(ADDRESS_UNALIGNED, offset);
        int[] sizes = array.address() == 0 ? null : Kernels.toldSizesOf(kernel);
        if (sizes == null) {
            return;
        }
        MemorySegment pointers = array.reinterpret(sizes.length * ADDRESS.byteSize());
        KernelParams params = new KernelParams();
        for (int i = 0; i < sizes.length; i++) {
            params.addStruct(pointers.getAtIndex(ADDRESS, i).reinterpret(sizes[i]));
        }
        replace(struct, offset, params.allocate(Arena.ofAuto()));
    }

    private void replace(MemorySegment struct, long offset, MemorySegment copy) {
        Pointers.set(struct, offset, copy);
        copies.add(copy);
    }
}
