/* Valid arguments that the driver shares with another API or process. See objects.h for `the_` and
 * `new_`. Where one cannot be made, the call in hand is left out. */
#ifndef SHARED_H
#define SHARED_H

#define CULOAD_EVERY_SYMBOL
#include "../calls.h"
#include "cuload.h"
#include "graphics.h"

int new_semaphore_fd(void);

enum { TEXTURE_2D = 0x0DE1 }; /* OpenGL's */
CUdevice the_gl_device(void);
GLuint new_buffer(void);
GLuint new_texture_name(void);
GLuint new_registered_buffer(void);
GLuint new_mapped_buffer(void);
CUgraphicsResource new_buffer_resource(void);
CUgraphicsResource new_texture_resource(void);
CUgraphicsResource mapped(CUgraphicsResource resource);

EGLImageKHR new_image(void);
CUgraphicsResource new_image_resource(void);

/* How far a frame has come on a stream from CUDA to CUDA. */
typedef enum { CREATED, HAS_CONSUMER, HAS_PRODUCER, PRESENTED, ACQUIRED, RELEASED } Stage;

typedef struct {
    EGLStreamKHR stream;
    CUeglStreamConnection consumer, producer;
    CUgraphicsResource frame;
} Video;

Video new_video(Stage stage);
Video the_last_video(void);

#define A_FRAME                                                                                    \
    .width = IMAGE_SIDE, .height = IMAGE_SIDE, .depth = 1, .numChannels = 4,                       \
    .eglColorFormat = CU_EGL_COLOR_FORMAT_ARGB, .cuFormat = CU_AD_FORMAT_UNSIGNED_INT8
#define A_PITCHED_FRAME A_FRAME, .frameType = CU_EGL_FRAME_TYPE_PITCH, .pitch = 4 * IMAGE_SIDE
CUarray new_plane(size_t side, unsigned channels);

/* Starts a process that owns the next two. Call it before the driver starts in this one. */
void start_exporter(void);
CUipcMemHandle the_exported_memory(void);
CUipcEventHandle the_exported_event(void);

#endif
