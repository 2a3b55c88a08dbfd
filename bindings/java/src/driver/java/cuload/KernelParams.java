package cuload;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * Packs a kernel's arguments for {@code kernelParams}. A launch or a kernel node that is given them
 * throws unless their number and sizes are the kernel's.
 *
 * {@snippet :
 * MemorySegment params = new KernelParams().addLong(onDevice).addFloat(2).addInt(count).allocate(arena);
 * }
 */
public final class KernelParams {
    /** The most bytes, and so the most parameters, that any kernel takes. */
    static final int MOST = 32764;

    /*
     * A packed segment has the pointers, the values, an int for the size of each, an int for their
     * number, and a mark. So a launch learns all that it checks from the segment itself.
     */
    private static final long MARK = 0x6b65_726e_7061_7261L;
    private static final int TAIL = Integer.BYTES + Long.BYTES;
    private static final int ALIGNMENT = 16;
    /** More than any packed segment has. The end of a bare address that was given a huge size cannot be read. */
    private static final long TOO_LARGE = 1 << 20;

    private ByteBuffer values = buffer(64);
    private int[] sizes = new int[8];
    private int count;
    private int total;

    /** Starts with no arguments. */
    public KernelParams() {}

    /** Adds a {@code char} or a {@code bool}. */
    public KernelParams addByte(byte value) {
        next(Byte.BYTES).put(value);
        return this;
    }

    /** Adds a {@code short}, or a {@code __half} from {@link Float#floatToFloat16}. */
    public KernelParams addShort(short value) {
        next(Short.BYTES).putShort(value);
        return this;
    }

    /** Adds an integer of 32 bits. */
    public KernelParams addInt(int value) {
        next(Integer.BYTES).putInt(value);
        return this;
    }

    /** Adds an integer of 64 bits, a device pointer or a handle. */
    public KernelParams addLong(long value) {
        next(Long.BYTES).putLong(value);
        return this;
    }

    /** Adds a {@code float}. */
    public KernelParams addFloat(float value) {
        next(Float.BYTES).putFloat(value);
        return this;
    }

    /** Adds a {@code double}. */
    public KernelParams addDouble(double value) {
        next(Double.BYTES).putDouble(value);
        return this;
    }

    /** Adds a struct or a vector by value: a copy of all the segment's bytes. */
    public KernelParams addStruct(MemorySegment value) {
        if (value.byteSize() == 0) {
            throw new IllegalArgumentException("a kernel's argument cannot be empty: addLong takes an address");
        }
        if (value.byteSize() > MOST) {
            throw tooMany();
        }
        byte[] bytes = value.toArray(JAVA_BYTE);
        next(bytes.length).put(bytes);
        return this;
    }

    /** A copy of the arguments so far, which serves for any number of launches. */
    public MemorySegment allocate(SegmentAllocator allocator) {
        long valuesAt = aligned(count * Long.BYTES, ALIGNMENT);
        long sizesAt = valuesAt + values.position();
        long tailAt = sizesAt + (long) count * Integer.BYTES;
        MemorySegment packed = allocator.allocate(tailAt + TAIL, ALIGNMENT);
        for (int i = 0, offset = 0; i < count; offset += sizes[i++]) {
            offset = aligned(offset, sizes[i]);
            packed.setAtIndex(JAVA_LONG, i, packed.address() + valuesAt + offset);
        }
        MemorySegment.copy(values.array(), 0, packed, JAVA_BYTE, valuesAt, values.position());
        MemorySegment.copy(sizes, 0, packed, JAVA_INT_UNALIGNED, sizesAt, count);
        packed.set(JAVA_INT_UNALIGNED, tailAt, count);
        packed.set(JAVA_LONG_UNALIGNED, tailAt + Integer.BYTES, MARK ^ packed.address());
        return packed;
    }

    static boolean isPacked(MemorySegment params) {
        long size = params.byteSize();
        return size >= TAIL && size < TOO_LARGE
                && params.get(JAVA_LONG_UNALIGNED, size - Long.BYTES) == (MARK ^ params.address());
    }

    static int countIn(MemorySegment packed) {
        return packed.get(JAVA_INT_UNALIGNED, packed.byteSize() - TAIL);
    }

    static int sizeIn(MemorySegment packed, int index) {
        long fromTail = (long) (countIn(packed) - index) * Integer.BYTES;
        return packed.get(JAVA_INT_UNALIGNED, packed.byteSize() - TAIL - fromTail);
    }

    /** The buffer, at the place for one more argument. */
    private ByteBuffer next(int size) {
        if (total + size > MOST) {
            throw tooMany();
        }
        int offset = aligned(values.position(), size);
        if (offset + size > values.capacity()) {
            values = buffer(2 * (offset + size)).put(values.flip());
        }
        if (count == sizes.length) {
            sizes = Arrays.copyOf(sizes, 2 * count);
        }
        sizes[count++] = size;
        total += size;
        return values.position(offset);
    }

    private static ByteBuffer buffer(int capacity) {
        return ByteBuffer.allocate(capacity).order(ByteOrder.nativeOrder());
    }

    private static RuntimeException tooMany() {
        return new IllegalArgumentException("no kernel takes more than " + MOST + " bytes of arguments");
    }

    /** The first offset from this one at which any C type of that size may lie. */
    private static int aligned(int offset, int size) {
        int alignment = Math.min(Integer.lowestOneBit(size), ALIGNMENT);
        return (offset + alignment - 1) & -alignment;
    }
}
