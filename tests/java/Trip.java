import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import cuload.CUeglFrame;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;

/** One call of any entry point, with seeded arguments that pass every check. */
record Trip(int result, byte[] sent) {
    /** Every word but the last two points here, so no check in C finds a NULL at any depth. */
    private static final MemorySegment MEMORY = atAWildCount(1 << 17);

    /** A count in a struct is then half of this address, which must be too large for C to follow. */
    private static MemorySegment atAWildCount(long size) {
        long margin = 1 << 21;
        MemorySegment room = Arena.global().allocate(margin + size, 128);
        return room.asSlice(Integer.toUnsignedLong((int) room.address()) < margin ? margin : 0, size);
    }

    /** Before each call, because the binding clears some outputs. */
    private static void fillMemory() {
        for (long word = 0; word < MEMORY.byteSize() / 8 - 2; word++) {
            MEMORY.setAtIndex(ADDRESS, word, MEMORY);
        }
    }

    static List<Method> entryPoints(Class<?> view) {
        return Arrays.stream(view.getMethods()).filter(method -> method.getName().startsWith("cu"))
                .sorted(Comparator.comparing(Method::getName)).toList();
    }

    /** Numbers fill their types, unless one of them is a length: then all are small. */
    static Trip of(Method method, Arena owner) throws Throwable {
        try {
            return of(method, owner, false);
        } catch (IllegalArgumentException tooLong) {
            return of(method, owner, true);
        }
    }

    @SuppressWarnings("restricted")
    private static Trip of(Method method, Arena owner, boolean small) throws Throwable {
        fillMemory();
        Random random = new Random(method.getName().hashCode());
        ByteBuffer sent = ByteBuffer.allocate(256).order(ByteOrder.nativeOrder());
        Object[] arguments = new Object[method.getParameterCount()];
        for (int i = 0; i < arguments.length; i++) {
            // Text of such a length ends at the top byte of a word, which is a NUL.
            long number = small ? random.nextInt(200) | 7 : random.nextLong() | 1;
            arguments[i] = argument(method.getParameterTypes()[i], number, small, sent);
            if (arguments[i] instanceof MemorySegment segment) {
                arguments[i] = segment.reinterpret(owner, null);
            }
        }
        try {
            int result = (int) method.invoke(null, arguments);
            return new Trip(result, Arrays.copyOf(sent.array(), sent.position()));
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    @SuppressWarnings("restricted")
    private static Object argument(Class<?> type, long number, boolean small, ByteBuffer sent)
            throws ReflectiveOperationException {
        int at = sent.position();
        return switch (type.getSimpleName()) {
            case "byte" -> sent.put((byte) number).get(at);
            case "short" -> sent.putShort((short) number).getShort(at);
            case "int" -> sent.putInt((int) number).getInt(at);
            case "long" -> sent.putLong(number).getLong(at);
            case "float" -> sent.putFloat(number).getFloat(at);
            case "MemorySegment" -> {
                // A length that the call reads through a pointer is this memory's address.
                MemorySegment pointer = MEMORY.asSlice((number & 0xff) * 128);
                sent.putLong(pointer.address());
                yield small ? pointer.reinterpret(Long.MAX_VALUE) : pointer;
            }
            default -> {
                Object struct = type.getMethod("allocate", SegmentAllocator.class).invoke(null, Arena.ofAuto());
                var segment = (MemorySegment) type.getMethod("segment").invoke(struct);
                for (long i = 0; i < segment.byteSize(); i++) {
                    segment.set(JAVA_BYTE, i, (byte) (number + i));
                }
                if (struct instanceof CUeglFrame frame) {
                    frame.planeCount(3);
                }
                sent.put(segment.asByteBuffer());
                yield struct;
            }
        };
    }
}
