/* The launcher's two outputs: the text, which has the lines, and the timeline. */

#define _GNU_SOURCE
#include "launcher.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text.h"

enum { LONGEST_ENTRY = 2 * sizeof(trace_record) + 512, FILE_CHUNK = 1 << 16 };

typedef struct {
    const char *path; /* NULL for standard error */
    int fd, shared, error;
    struct stat file;
    size_t chunk, used;
    char buffer[FILE_CHUNK + LONGEST_ENTRY];
} output;

static output plain, timeline;
static int writing_lines;
static int misses_shown;
static uint64_t events;

static int same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A path such as /dev/stdout names a file that the program writes too, whose contents and position
 * must be respected. Returns that descriptor, or -1. */
static int standard_stream(const char *path) {
    struct stat named, standard;
    if (!path) return STDERR_FILENO;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && S_ISREG(named.st_mode) && fstat(fd, &standard) == 0 &&
            same_file(&named, &standard))
            return fd;
    return -1;
}

static void open_output(output *o, const char *path) {
    int fd = standard_stream(path);
    o->path = path;
    o->shared = fd >= 0;
    if (!o->shared) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    /* Never a standard descriptor, which the user may have closed. */
    o->fd = fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (path && o->fd < 0) err(EXIT_TRACER_FAILED, "cannot write %s", path);
    if (!o->shared) close(fd);
    if (o->fd >= 0) fstat(o->fd, &o->file);
    /* Up to this size, a pipe keeps what the program writes out of the middle of a line. */
    o->chunk = S_ISREG(o->file.st_mode) ? FILE_CHUNK : PIPE_BUF;
}

static void begin_output(output *o) {
    if (!o->shared && S_ISREG(o->file.st_mode) && ftruncate(o->fd, 0) != 0) o->error = errno;
}

static void write_out(output *o, size_t size) {
    for (size_t done = 0; done < size && !o->error;) {
        ssize_t written = write(o->fd, o->buffer + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* the program shares the descriptor, and its flags */
            poll(&(struct pollfd){o->fd, POLLOUT, 0}, 1, -1);
        else
            o->error = errno;
    }
    o->used -= size;
    memmove(o->buffer, o->buffer + size, o->used);
}

static text new_entry(output *o) {
    return (text){o->buffer + o->used, o->buffer + o->used + LONGEST_ENTRY};
}

/* An entry is never split between two writes. */
static void add_entry(output *o, text entry) {
    size_t earlier = o->used;
    o->used = (size_t)(entry.next - o->buffer);
    if (o->used > o->chunk) write_out(o, earlier);
}

static void add_text(output *o, const char *string) {
    text entry = new_entry(o);
    put(&entry, string);
    add_entry(o, entry);
}

static void put_microseconds(text *out, uint64_t nanoseconds, int exact) {
    put_number(out, nanoseconds / MICROSECOND);
    if (!exact) return;
    put_char(out, '.');
    put_digits(out, nanoseconds % MICROSECOND, 10, 3);
}

static text new_line(int32_t process, int32_t thread, int function) {
    text line = new_entry(&plain);
    put_char(&line, '[');
    put_number(&line, (uint32_t)process);
    if (thread != process) {
        put_char(&line, '/');
        put_number(&line, (uint32_t)thread);
    }
    put(&line, "] ");
    put(&line, trace_functions[function].symbol);
    return line;
}

static void write_line(const trace_record *r) {
    text line = new_line(r->process, r->thread, r->function);
    put_char(&line, '(');
    put_bytes(&line, r->text, r->arguments);
    put(&line, ") = ");
    put_bytes(&line, r->text + r->arguments, r->result);
    if (r->kind == RECORD_INJECTED) put(&line, " (injected)");
    if (r->refusal) {
        put(&line, " (refused: ");
        put_bytes(&line, r->text + r->arguments + r->result, r->refusal);
        put_char(&line, ')');
    }
    put(&line, " <");
    put_microseconds(&line, r->duration, r->duration < (uint64_t)10 * MICROSECOND);
    put(&line, " µs>\n");
    add_entry(&plain, line);
}

release_name release_needed(const trace_function *f) {
    release_name name;
    int length = sprintf(name.text, "CUDA %d.%d", CUL_PARTS(f->needs));
    if (f->branch) sprintf(name.text + length, " (driver %d)", f->branch);
    return name;
}

static void write_miss(const trace_record *r) {
    if (!writing_lines || misses_shown == MOST_MISSES_LISTED) return;
    misses_shown++;
    text line = new_line(r->process, r->thread, r->function);
    put(&line, " was looked up, and the driver lacks it: needs ");
    put(&line, release_needed(&trace_functions[r->function]).text);
    put_char(&line, '\n');
    add_entry(&plain, line);
}

int report_misses_shown(void) {
    return misses_shown;
}

/* The texts of a record are printable ASCII. */
static void put_member(text *out, const char *before, const char *value, size_t size) {
    put(out, before);
    put_char(out, '"');
    for (size_t i = 0; i < size; i++) {
        if (value[i] == '"' || value[i] == '\\') put_char(out, '\\');
        put_char(out, value[i]);
    }
    put_char(out, '"');
}

static void write_event(const trace_record *r) {
    text event = new_entry(&timeline);
    if (events++ > 0) put_char(&event, ',');
    put(&event, "\n{\"name\":\"");
    put(&event, trace_functions[r->function].symbol);
    put(&event, "\",\"ph\":\"X\",\"pid\":");
    put_number(&event, (uint32_t)r->process);
    put(&event, ",\"tid\":");
    put_number(&event, (uint32_t)r->thread);
    put(&event, ",\"ts\":");
    put_microseconds(&event, r->start - session->created, 1);
    put(&event, ",\"dur\":");
    put_microseconds(&event, r->duration, 1);
    put_member(&event, ",\"args\":{\"arguments\":", r->text, r->arguments);
    put_member(&event, ",\"result\":", r->text + r->arguments, r->result);
    if (r->refusal)
        put_member(&event, ",\"refused\":", r->text + r->arguments + r->result, r->refusal);
    if (r->kind == RECORD_INJECTED) put(&event, ",\"injected\":true");
    put(&event, "}}");
    add_entry(&timeline, event);
}

void report_open(const char *text_path, const char *timeline_path, int lines) {
    open_output(&plain, text_path);
    if (timeline_path) open_output(&timeline, timeline_path);
    if (text_path && S_ISREG(plain.file.st_mode) && same_file(&plain.file, &timeline.file))
        errx(EXIT_TRACER_FAILED, "--output and --json name the same file");
    writing_lines = lines;
}

/* Waiting keeps the lines in order with what the program itself prints. A terminal is slow anyway;
 * elsewhere it is worth the time only where the program is about to complain. */
trace_wait report_wait(void) {
    if (!writing_lines) return WAIT_NEVER;
    if (isatty(plain.fd)) return WAIT_ALWAYS;
    return plain.shared ? WAIT_AFTER_FAILURE : WAIT_NEVER;
}

void report_begin(void) {
    begin_output(&plain);
    begin_output(&timeline);
    if (timeline.path) add_text(&timeline, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

void report_record(const trace_record *record) {
    if (record->kind == RECORD_MISS) {
        write_miss(record);
        return;
    }
    if (writing_lines) write_line(record);
    if (timeline.path) write_event(record);
}

void report_flush(void) {
    write_out(&plain, plain.used);
    write_out(&timeline, timeline.used);
}

void report_unfinished(void) {
    for (size_t i = 0; i < SHARDS && i < session->threads; i++) {
        const trace_shard *shard = &session->shards[i];
        int function = shard->calling - CALLING_FIRST_ID;
        if (function < 0 || function >= FUNCTION_COUNT) continue;
        text line = new_line(shard->process, shard->thread, function);
        put(&line, "(...) had not returned\n");
        add_entry(&plain, line);
    }
}

void report_print(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    add_text(&plain, line);
}

/* A reader that has seen enough, or a closed standard error, is no failure. */
static int written(output *o) {
    if (o->path && close(o->fd) != 0 && !o->error) o->error = errno;
    if (!o->error || o->error == EPIPE || o->fd < 0) return 1;
    errno = o->error;
    warn("cannot write %s", o->path ? o->path : "to standard error");
    return 0;
}

int report_end(void) {
    if (timeline.path) add_text(&timeline, "\n]}\n");
    report_flush();
    int complete = written(&plain);
    return written(&timeline) && complete;
}
