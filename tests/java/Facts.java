import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.US_ASCII;

import cuload.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.GroupLayout;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.StructLayout;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Prints what Java believes, as macro calls that test_java.py has the C compiler judge. */
final class Facts {
    private Facts() {}

    /** The arguments are "structs" or "views", and the names of classes. */
    public static void main(String[] args) throws Throwable {
        for (int i = 1; i < args.length; i++) {
            Class<?> type = Class.forName("cuload." + args[i]);
            if (args[0].equals("views")) {
                view(type);
            } else {
                GroupLayout layout = layoutOf(type);
                System.out.printf("STRUCT(%s, %d, %d)%n", args[i], layout.byteSize(), layout.byteAlignment());
                Object struct = type.getMethod("allocate", SegmentAllocator.class).invoke(null, Arena.global());
                members(struct, args[i] + ", ", segmentOf(struct), layout, 0);
            }
        }
    }

    private static void view(Class<?> view) throws Throwable {
        for (Field constant : view.getFields()) {
            System.out.printf("%s CONSTANT(%s, %s)%n", view.getSimpleName(), constant.getName(), constant.get(null));
        }
        Fake.answer(Cuda.CUDA_ERROR_UNKNOWN); // After a success, the binding may make a call of its own.
        Method has = view.getMethod("has", String.class);
        for (Method method : Trip.entryPoints(view)) {
            if ((boolean) has.invoke(null, method.getName())) {
                Trip.of(method, Arena.global());
                System.out.printf("%s BINDS(%s, %s)%n", view.getSimpleName(), method.getName(), Fake.symbol());
            }
        }
    }

    /** Each member twice: where the layout has it, and which bytes its accessors touch. */
    private static void members(Object struct, String prefix, MemorySegment whole, GroupLayout group, long start)
            throws ReflectiveOperationException {
        long offset = start;
        for (MemoryLayout member : group.memberLayouts()) {
            String name = member.name().orElse(null);
            if (name != null) {
                String fact = "MEMBER(" + prefix + name + ", %d, %d)%n";
                System.out.printf(fact, offset, member.byteSize());
                MemorySegment touched = touch(struct, name, whole);
                System.out.printf(fact, touched.address() - whole.address(), touched.byteSize());
            }
            if (member instanceof GroupLayout inner) {
                Object view = name == null ? struct : struct.getClass().getMethod(name).invoke(struct);
                members(view, name == null ? prefix : prefix + name + ".", whole, inner, offset);
            }
            offset += group instanceof StructLayout ? member.byteSize() : 0;
        }
    }

    /** A view's own memory, or what a setter overwrites when it is given back its getter's ones. */
    private static MemorySegment touch(Object struct, String name, MemorySegment whole)
            throws ReflectiveOperationException {
        whole.fill((byte) 1);
        Method getter = struct.getClass().getMethod(name);
        Object value = getter.invoke(struct);
        if (value instanceof Record) {
            return segmentOf(value);
        }
        if (value instanceof MemorySegment array && array.byteSize() > 0) {
            return array;
        }
        whole.fill((byte) 0);
        struct.getClass().getMethod(name, getter.getReturnType()).invoke(struct, value);
        if (!value.equals(getter.invoke(struct))) {
            throw new AssertionError(name + " reads other bytes than it writes");
        }
        String bytes = new String(whole.toArray(JAVA_BYTE), US_ASCII);
        return whole.asSlice(bytes.indexOf(1), bytes.lastIndexOf(1) + 1 - bytes.indexOf(1));
    }

    private static GroupLayout layoutOf(Class<?> type) throws ReflectiveOperationException {
        return (GroupLayout) type.getField("LAYOUT").get(null);
    }

    private static MemorySegment segmentOf(Object struct) throws ReflectiveOperationException {
        return (MemorySegment) struct.getClass().getMethod("segment").invoke(struct);
    }
}
