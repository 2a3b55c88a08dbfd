import cuload.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.IntSupplier;

/** Prints what two first calls come to in some trouble, and what they do once that has passed. */
public final class Trouble {
    private Trouble() {}

    public static void main(String[] args) {
        if (args[0].equals("interrupt")) {
            Thread.currentThread().interrupt();
        }
        if (args[0].equals("library")) {
            System.setProperty("cuload.library", "/no/such/library");
        }
        callTwo();
        System.out.println(Thread.interrupted());
        System.clearProperty("cuload.library");
        callTwo();
    }

    private static void callTwo() {
        MemorySegment out = Arena.global().allocate(8);
        print(() -> Cuda.cuDriverGetVersion(out));
        print(() -> Cuda.cuModuleLoadData(out, Arena.global().allocateFrom("text")));
    }

    private static void print(IntSupplier call) {
        try {
            System.out.println(call.getAsInt());
        } catch (LinkageError error) {
            System.out.println(error.getClass().getName());
        }
    }
}
