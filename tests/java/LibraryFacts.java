import cuload.CudaException;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;

/** As Facts, for Nvrtc, NvJitLink and Nvml. The arguments are what to print, and the names of classes. */
final class LibraryFacts {
    private LibraryFacts() {}

    public static void main(String[] args) throws ReflectiveOperationException {
        for (String name : Arrays.copyOfRange(args, 1, args.length)) {
            Class<?> view = Class.forName("cuload." + name);
            switch (args[0]) {
                case "constants" -> constants(view);
                case "calls" -> calls(view);
                default -> load(view);
            }
        }
    }

    private static void constants(Class<?> view) throws ReflectiveOperationException {
        for (Field field : view.getFields()) {
            String macro = field.getType() == String.class ? "TEXT(%s, \"%s\")" : "NUMBER(%s, %s)";
            System.out.println(view.getSimpleName() + " " + macro.formatted(field.getName(), field.get(null)));
        }
        for (Method method : view.getMethods()) {
            if (method.getName().startsWith("NV")) {
                System.out.printf("%s MOVING(%s, %s)%n", view.getSimpleName(), method.getName(), method.invoke(null));
            }
        }
    }

    /** What each function returns, given a handle and no elements. */
    private static void calls(Class<?> view) throws ReflectiveOperationException {
        MemorySegment zeroes = Arena.global().allocate(1 << 20, 8);
        for (Method method : view.getMethods()) {
            if (method.getName().matches("nv[a-zJ].*")) {
                Object[] arguments = Arrays.stream(method.getParameterTypes())
                        .map(type -> type == MemorySegment.class ? zeroes : type == long.class ? 1 : 0).toArray();
                Object result = method.invoke(null, arguments);
                System.out.println(view.getSimpleName() + "." + method.getName() + " " + result);
            }
        }
    }

    private static void load(Class<?> view) throws ReflectiveOperationException {
        try {
            Cuload.check((int) view.getMethod("load").invoke(null));
        } catch (CudaException e) {
            System.out.println(e.getMessage());
        }
    }
}
