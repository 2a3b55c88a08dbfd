import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import cuload.CUlogsCallback;
import cuload.Cuda;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

final class Log {
    private Log() {}

    /** The list to which the driver adds its messages from now on. */
    static List<String> listen() {
        List<String> messages = new CopyOnWriteArrayList<>();
        MemorySegment callback = CUlogsCallback.allocate(Arena.global(), (data, level, message, length) -> {
            System.gc();
            messages.add(new String(message.toArray(JAVA_BYTE), UTF_8));
        });
        Cuload.check(Cuda.cuLogsRegisterCallback(callback, 0, NULL));
        return messages;
    }
}
