package cuload;

/** A result other than {@code CUDA_SUCCESS}, thrown by {@link Cuload#check}. */
public final class CudaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The {@code CUresult}. */
    private final int result;

    CudaException(int result, String message) {
        super(message);
        this.result = result;
    }

    /** {@return the {@code CUresult}, which a newer driver may take from beyond the constants} */
    public int result() {
        return result;
    }
}
