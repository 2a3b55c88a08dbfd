/* Why a call failed: one message for each thread, and the failed load that all threads share.
 * Neither is on the heap, so retrying costs no memory and an unloaded plugin leaves none behind. */

/* While a candidate is being called to judge it, a search must not start: it would never end. */
enum { CUL_NOT_PROBING, CUL_PROBING, CUL_REENTERED };

static CUL_THREAD_LOCAL struct {
    char message[CUL_MESSAGE_SIZE];
    cul_status unclaimed; /* the code that goes with the message, until cuload_take_error */
    char inherited;       /* the message is that of cul_failed_load, and has not been fetched */
    char had_library;     /* when the call failed */
    char probing;
} cul_thread;

/* A sequence lock on which nobody waits, so that a child forked in mid-write cannot hang. */
static struct {
    void *status;
    void *edition; /* odd while the message is being written */
    void *message[CUL_MESSAGE_SIZE / sizeof(void *)];
} cul_failed_load;

/* Set once CULOAD_DEBUG is known to be off. */
static void *cul_quiet;

static CUL_COLD void cul_debug(const char *text, const char *detail) {
    char buffer[CUL_TEXT_SIZE];
    if (cul_load(&cul_quiet)) return;
    int saved = errno;
    const char *value = cul_setting("CULOAD_DEBUG", buffer);
    if (value && *value && *value != '0')
        fprintf(stderr, "cuload: %s%s%s\n", text, *detail ? ": " : "", detail);
    else
        cul_store(&cul_quiet, (void *)&cul_quiet);
    errno = saved;
}

/* Sets this thread's last error, and returns `code`. */
static CUL_COLD CUL_PRINTF(2) cul_status cul_fail(cul_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cul_thread.message, CUL_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    cul_thread.had_library = (char)(cul_load(&cul_library) != NULL);
    cul_thread.inherited = 0;
    cul_thread.unclaimed = code;
    cul_debug(cul_thread.message, "");
    return code;
}

#define CUL_FAIL_AS_ABSENT(slot)                                                                   \
    cul_fail(CUL_NO_FUNCTION, "%.150s: not in %s", cul_name(slot), cul_origin())

static cul_status cul_remembered_status(void) {
    return (cul_status)(uintptr_t)cul_load(&cul_failed_load.status);
}

/* Why a search is made: a call needs the library, or the program has called cuload_load. */
typedef enum { CUL_ON_FIRST_USE, CUL_ON_REQUEST } cul_occasion;

/* Of two threads that fail at once, one is remembered. Only a request replaces an earlier failure.
 */
static CUL_COLD void cul_remember(cul_status status, const char *message, cul_occasion occasion) {
    uintptr_t edition = 0;
    if (occasion == CUL_ON_REQUEST)
        edition = (uintptr_t)cul_load(&cul_failed_load.edition) & ~(uintptr_t)1;
    void *unlocked = (void *)edition;
    if (cul_compare_swap(&cul_failed_load.edition, unlocked, (void *)(edition + 1)) != unlocked)
        return;
    for (size_t i = 0; i < CUL_MESSAGE_SIZE / sizeof(void *); i++) {
        void *word;
        memcpy(&word, message + i * sizeof word, sizeof word);
        cul_store(&cul_failed_load.message[i], word);
    }
    cul_store(&cul_failed_load.status, (void *)(uintptr_t)status);
    cul_store(&cul_failed_load.edition, (void *)(edition + 2));
}

static CUL_COLD const char *cul_recall(char *message) {
    void *edition = cul_load(&cul_failed_load.edition);
    for (size_t i = 0; i < CUL_MESSAGE_SIZE / sizeof(void *); i++) {
        void *word = cul_load(&cul_failed_load.message[i]);
        memcpy(message + i * sizeof word, &word, sizeof word);
    }
    if ((uintptr_t)edition % 2 || cul_load(&cul_failed_load.edition) != edition)
        return "no " CUL_TITLE " is loaded, and another thread is trying again";
    return message;
}

const char *cuload_last_error(void) {
    if (!cul_thread.inherited) return cul_thread.message;
    const char *message = cul_recall(cul_thread.message);
    cul_thread.inherited = (char)(message != cul_thread.message);
    return message;
}

const char *cuload_take_error(cul_status result) {
    if (result == CUL_SUCCESS || result != cul_thread.unclaimed) return NULL;
    cul_thread.unclaimed = CUL_SUCCESS;
    /* A library that came after a failed search gives some of the same codes. */
    return cul_thread.had_library || !cul_load(&cul_library) ? cuload_last_error() : NULL;
}

/* Fails with the remembered load, at the cost of a flag: the text is fetched if anyone asks. */
static cul_status cul_fail_again(cul_status status) {
    cul_thread.inherited = 1;
    cul_thread.unclaimed = status;
    cul_debug("no usable " CUL_NOUN ", as above", "");
    return status;
}
