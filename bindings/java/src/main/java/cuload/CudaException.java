package cuload;

/** A result other than success, from any of the libraries, thrown by {@link Cuload#check}. */
public final class CudaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The C type of the code. */
    private final String resultType;
    /** The code. */
    private final int result;

    CudaException(String resultType, int result, String message) {
        super(message);
        this.resultType = resultType;
        this.result = result;
    }

    /** {@return the code, which a newer library may take from beyond the constants} */
    public int result() {
        return result;
    }

    /** {@return the C type of the code, such as "CUresult" or "nvmlReturn_t"} */
    public String resultType() {
        return resultType;
    }
}
