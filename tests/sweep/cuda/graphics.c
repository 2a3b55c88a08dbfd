#include "graphics.h"

#include <stddef.h>

#if __has_include(<vulkan/vulkan.h>) && __has_include(<EGL/egl.h>) && __has_include(<GL/gl.h>)
#  define EGL_NO_X11
#  include <EGL/egl.h>
#  include <EGL/eglext.h>
#  define GL_GLEXT_PROTOTYPES
#  include <GL/gl.h>

#  include "../../../examples/interop.h"

int new_timeline_fd(void) {
    if (!vulkan.find) vulkan_open(0);
    if (!vulkan.find || !vulkan.device) return -1;
    const VkExternalSemaphoreHandleTypeFlagBits as_fd =
        VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
    VkSemaphoreTypeCreateInfo kind = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkExportSemaphoreCreateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, &kind,
                                            as_fd};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported, 0};
    VkSemaphoreGetFdInfoKHR request = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR,
                                       .handleType = as_fd};
    int fd = -1;
    if (VK(vkCreateSemaphore)(vulkan.device, &info, NULL, &request.semaphore) == VK_SUCCESS)
        VK(vkGetSemaphoreFdKHR)(vulkan.device, &request, &fd);
    return fd;
}

static struct {
    __typeof__(&eglGetProcAddress) find;
    EGLDisplay display;
    EGLContext context;
} egl;

/* A function of EGL or OpenGL. An extension of EGL has no prototype, so its type is given. */
#  define CORE(function) ((__typeof__(&(function)))egl.find(#function))
#  define EXTENSION(type, function) ((type)egl.find(#function))

static EGLDeviceEXT first_gpu(void) {
    EGLDeviceEXT devices[MAX_GPUS];
    EGLint count = 0;
    EXTENSION(PFNEGLQUERYDEVICESEXTPROC, eglQueryDevicesEXT)(MAX_GPUS, devices, &count);
    for (EGLint i = 0; i < count; i++) {
        EGLAttrib ordinal = -1;
        EXTENSION(PFNEGLQUERYDEVICEATTRIBEXTPROC, eglQueryDeviceAttribEXT)
        (devices[i], EGL_CUDA_DEVICE_NV, &ordinal);
        if (ordinal == 0) return devices[i];
    }
    return NULL;
}

static int has_gl(void) {
    if (egl.find) return egl.context != NULL;
    void *loader = dlopen("libEGL.so.1", RTLD_NOW);
    if (!loader) return 0;
    *(void **)&egl.find = dlsym(loader, "eglGetProcAddress");
    EGLDeviceEXT gpu = first_gpu();
    if (!gpu) return 0;
    egl.display = CORE(eglGetPlatformDisplay)(EGL_PLATFORM_DEVICE_EXT, gpu, NULL);
    CORE(eglInitialize)(egl.display, NULL, NULL);
    CORE(eglBindAPI)(EGL_OPENGL_API);
    EGLContext context = CORE(eglCreateContext)(egl.display, EGL_NO_CONFIG_KHR, NULL, NULL);
    if (CORE(eglMakeCurrent)(egl.display, NULL, NULL, context)) egl.context = context;
    return egl.context != NULL;
}

unsigned new_gl_buffer(void) {
    GLuint buffer = 0;
    if (!has_gl()) return 0;
    CORE(glCreateBuffers)(1, &buffer);
    CORE(glNamedBufferData)(buffer, IMAGE_SIDE, NULL, GL_DYNAMIC_DRAW);
    return buffer;
}

unsigned new_gl_texture(void) {
    GLuint texture = 0;
    if (!has_gl()) return 0;
    CORE(glCreateTextures)(GL_TEXTURE_2D, 1, &texture);
    CORE(glTextureStorage2D)(texture, 1, GL_RGBA8, IMAGE_SIDE, IMAGE_SIDE);
    return texture;
}

void *new_egl_image(void) {
    EGLClientBuffer texture = (EGLClientBuffer)(uintptr_t)new_gl_texture();
    if (!texture) return NULL;
    return CORE(eglCreateImage)(egl.display, egl.context, EGL_GL_TEXTURE_2D, texture, NULL);
}

void *new_egl_stream(void) {
    /* A frame that the consumer might reuse would not return to the producer. */
    const EGLint queued[] = {EGL_STREAM_FIFO_LENGTH_KHR, 2, EGL_SUPPORT_REUSE_NV, EGL_FALSE,
                             EGL_NONE};
    if (!has_gl()) return NULL;
    return EXTENSION(PFNEGLCREATESTREAMKHRPROC, eglCreateStreamKHR)(egl.display, queued);
}

#else

int new_timeline_fd(void) {
    return -1;
}

unsigned new_gl_buffer(void) {
    return 0;
}

unsigned new_gl_texture(void) {
    return 0;
}

void *new_egl_image(void) {
    return NULL;
}

void *new_egl_stream(void) {
    return NULL;
}

#endif
