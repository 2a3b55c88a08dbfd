#define _GNU_SOURCE
#define CUDA_ENABLE_DEPRECATED
#include "shared.h"
#include "objects.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Sets a handle by `call`, which a dry run leaves out. */
#define MAKE(handle, call)                                                                         \
    do {                                                                                           \
        (handle) = PLACEHOLDER(__typeof__(handle));                                                \
        const bool made = dry || (call);                                                           \
        if (!made) leave_out(#call);                                                               \
    } while (0)
#define OK(call) ((call) == CUDA_SUCCESS)

/* Vulkan */

int new_semaphore_fd(void) {
    int it;
    MAKE(it, (it = new_timeline_fd()) >= 0);
    return it;
}

CUexternalSemaphore new_semaphore(void) {
    const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC desc = {
        .type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
        .handle.fd = new_semaphore_fd()};
    CUexternalSemaphore it;
    MAKE(it, OK(cuImportExternalSemaphore(&it, &desc)));
    return it;
}

/* OpenGL */

GLuint new_buffer(void) {
    GLuint it;
    MAKE(it, it = new_gl_buffer());
    return it;
}

GLuint new_texture_name(void) {
    GLuint it;
    MAKE(it, it = new_gl_texture());
    return it;
}

CUdevice the_gl_device(void) {
    new_buffer();
    return 0;
}

GLuint new_registered_buffer(void) {
    GLuint it;
    MAKE(it, OK(cuGLRegisterBufferObject(it = new_buffer())));
    return it;
}

GLuint new_mapped_buffer(void) {
    GLuint it;
    MAKE(it, OK(cuGLMapBufferObject_v2(scratch(), scratch(), it = new_registered_buffer())));
    return it;
}

CUgraphicsResource new_buffer_resource(void) {
    CUgraphicsResource it;
    MAKE(it, OK(cuGraphicsGLRegisterBuffer(&it, new_buffer(), 0)));
    return it;
}

CUgraphicsResource new_texture_resource(void) {
    CUgraphicsResource it;
    MAKE(it, OK(cuGraphicsGLRegisterImage(&it, new_texture_name(), TEXTURE_2D, 0)));
    return it;
}

CUgraphicsResource mapped(CUgraphicsResource resource) {
    cuGraphicsMapResources(1, &resource, the_stream());
    return resource;
}

/* EGL */

EGLImageKHR new_image(void) {
    EGLImageKHR it;
    MAKE(it, it = new_egl_image());
    return it;
}

CUgraphicsResource new_image_resource(void) {
    CUgraphicsResource it;
    MAKE(it, OK(cuGraphicsEGLRegisterImage(&it, new_image(), 0)));
    return it;
}

CUarray new_plane(size_t side, unsigned channels) {
    const CUDA_ARRAY3D_DESCRIPTOR desc = {
        side, side, 1, CU_AD_FORMAT_UNSIGNED_INT8, channels, CUDA_ARRAY3D_SURFACE_LDST};
    CUarray it;
    MAKE(it, OK(cuArray3DCreate_v2(&it, &desc)));
    return it;
}

static Video video;

Video new_video(Stage stage) {
    enum { MICROSECONDS = 100000 };
    const CUeglFrame frame = {A_PITCHED_FRAME, .planeCount = 1,
                              .frame.pPitch[0] = (void *)device()};
    CUstream stream = the_stream();
    MAKE(video.stream, video.stream = new_egl_stream());
    if (stage >= HAS_CONSUMER)
        MAKE(video.consumer, OK(cuEGLStreamConsumerConnect(&video.consumer, video.stream)));
    if (stage >= HAS_PRODUCER)
        MAKE(video.producer,
             OK(cuEGLStreamProducerConnect(&video.producer, video.stream, IMAGE_SIDE, IMAGE_SIDE)));
    if (stage >= PRESENTED) cuEGLStreamProducerPresentFrame(&video.producer, frame, &stream);
    if (stage >= ACQUIRED)
        MAKE(video.frame, OK(cuEGLStreamConsumerAcquireFrame(&video.consumer, &video.frame, &stream,
                                                             MICROSECONDS)));
    if (stage >= RELEASED) cuEGLStreamConsumerReleaseFrame(&video.consumer, video.frame, &stream);
    return video;
}

Video the_last_video(void) {
    return video;
}

/* Another process */

static struct {
    CUipcMemHandle memory;
    CUipcEventHandle event;
} exported;

static void export_until_killed(int pipe) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    cuInit(0);
    cuCtxSetCurrent(the_context());
    cuIpcGetMemHandle(&exported.memory, device());
    cuIpcGetEventHandle(&exported.event,
                        new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    if (write(pipe, &exported, sizeof exported) > 0) pause();
    _exit(EXIT_FAILURE);
}

void start_exporter(void) {
    int ends[2];
    if (pipe(ends) != 0) abort();
    if (fork() == 0) export_until_killed(ends[1]);
    close(ends[1]);
    if (read(ends[0], &exported, sizeof exported) != sizeof exported) abort();
    close(ends[0]);
}

CUipcMemHandle the_exported_memory(void) {
    return exported.memory;
}

CUipcEventHandle the_exported_event(void) {
    return exported.event;
}
