/* Objects of Vulkan, OpenGL and EGL. Each is made afresh, and lasts until the process ends.
 * Where the machine or the build lacks that API, the result is zero or negative. */
#ifndef GRAPHICS_H
#define GRAPHICS_H

enum { IMAGE_SIDE = 64 };

int new_timeline_fd(void);

/* These leave an OpenGL context current, on the first GPU. */
unsigned new_gl_buffer(void);
unsigned new_gl_texture(void); /* Of the kind GL_TEXTURE_2D. */
void *new_egl_image(void);
void *new_egl_stream(void);

#endif
