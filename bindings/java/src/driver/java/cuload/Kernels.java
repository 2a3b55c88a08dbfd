package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The sizes of kernels' parameters, and the check of {@code kernelParams} against them. */
final class Kernels {
    /** In place of the sizes, from a driver that is too old to tell them. */
    private static final int[] UNTOLD = {};

    private static final Entry OF_FUNCTION = Driver.entry("cuFuncGetParamInfo");
    private static final Entry OF_KERNEL = Driver.entry("cuKernelGetParamInfo");
    private static final Map<Long, int[]> SIZES = new ConcurrentHashMap<>();

    private Kernels() {}

    /**
     * Throws if the arguments are not the kernel's. Gives false if the driver cannot tell, and
     * they must then be given {@link Padding}.
     */
    static boolean check(String what, long kernel, MemorySegment params) {
        int[] sizes = Pointers.isBare(params) ? null : sizesOf(kernel);
        if (sizes == null || sizes == UNTOLD) {
            return sizes != UNTOLD;
        }
        String fault = faultOf(params, sizes);
        if (fault == null) {
            return true;
        }
        // Another library may have unloaded the kernel that had this handle.
        SIZES.remove(kernel);
        if (Arrays.equals(sizes, sizesOf(kernel))) {
            throw new IllegalArgumentException(what + fault);
        }
        return check(what, kernel, params);
    }

    /** As {@link #check}, and gives what to pass. */
    static MemorySegment checked(Call call, String what, long kernel, MemorySegment params) {
        return check(what, kernel, params) ? params : Padding.around(call, what, params);
    }

    /** For the member of a struct at this offset. */
    static void checkMember(Call call, String what, long kernel, MemorySegment struct, long offset) {
        MemorySegment params = Pointers.get(struct, offset);
        call.reads(what, params, 0, Long.BYTES);
        MemorySegment passed = checked(call, what, kernel, params);
        if (passed != params) {
            call.substitutes(struct.address() + offset, passed);
        }
    }

    /** Pairs of a key and a value, up to the key CU_LAUNCH_PARAM_END. */
    static void checkExtra(String what, MemorySegment segment) {
        if (!Checks.present(what, segment)) {
            return;
        }
        for (long key = 0; key <= segment.byteSize() - Long.BYTES; key += 2 * Long.BYTES) {
            if (segment.get(JAVA_LONG_UNALIGNED, key) == Cuda.CU_LAUNCH_PARAM_END) {
                return;
            }
        }
        throw new IllegalArgumentException(what + " does not end with CU_LAUNCH_PARAM_END");
    }

    /** For a member of a struct. */
    static void checkExtra(Call call, String what, MemorySegment pointer) {
        if (!Pointers.isBare(pointer)) {
            call.uses(what, pointer);
            checkExtra(what, pointer);
        }
    }

    /** A node's kernel is its CUfunction, or else its CUkernel. */
    static long either(long function, long kernel) {
        return function != 0 ? function : kernel;
    }

    /** Null if the driver does not tell. */
    static int[] toldSizesOf(long kernel) {
        int[] sizes = sizesOf(kernel);
        return sizes == UNTOLD ? null : sizes;
    }

    /** Called before code is unloaded, since the driver reuses its kernels' handles. */
    static void forget() {
        SIZES.clear();
    }

    private static String faultOf(MemorySegment params, int[] sizes) {
        if (KernelParams.isPacked(params)) {
            int count = KernelParams.countIn(params);
            if (count != sizes.length) {
                return " has " + count + " arguments, and the kernel takes " + sizes.length;
            }
            for (int i = 0; i < count; i++) {
                int size = KernelParams.sizeIn(params, i);
                if (size != sizes[i]) {
                    return "[" + i + "] has " + size + " bytes, and the kernel's parameter has " + sizes[i];
                }
            }
            return null;
        }
        long room = params.byteSize() / Long.BYTES;
        for (int i = 0; i < sizes.length; i++) {
            if (i == room || params.getAtIndex(JAVA_LONG_UNALIGNED, i) == 0) {
                return " has " + i + " pointers, and the kernel takes " + sizes.length;
            }
        }
        return null;
    }

    /** Null for what is no kernel, which is the driver's to refuse. */
    private static int[] sizesOf(long kernel) {
        int[] sizes = SIZES.get(kernel);
        if (sizes == null && kernel != 0) {
            // As in C, a CUfunction may be a CUkernel.
            sizes = ask(OF_FUNCTION, kernel);
            sizes = sizes != null ? sizes : ask(OF_KERNEL, kernel);
            if (sizes != null) {
                SIZES.put(kernel, sizes);
            }
        }
        return sizes;
    }

    /** The driver gives no count, so it is asked until it fails. */
    private static int[] ask(Entry info, long kernel) {
        int[] sizes = new int[16];
        for (int count = 0; count <= KernelParams.MOST; count++) {
            MemorySegment out = Scratch.zeroed();
            int result = info.callQuietly(kernel, count, out.address() + Long.BYTES, out.address());
            int size = (int) out.get(JAVA_LONG, 0);
            if (result == Cuda.CUDA_ERROR_INVALID_VALUE) {
                return Arrays.copyOf(sizes, count);
            }
            if (result != CUDA_SUCCESS || size == 0) {
                return isTooOld(result) ? UNTOLD : null;
            }
            sizes = count < sizes.length ? sizes : Arrays.copyOf(sizes, 2 * count);
            sizes[count] = size;
        }
        return UNTOLD;
    }

    /** A success that gives no size also counts as too old. */
    private static boolean isTooOld(int result) {
        return result == CUDA_SUCCESS
                || result == Cuda.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER
                || result == Cuda.CUDA_ERROR_NOT_SUPPORTED;
    }
}
