/* How many bytes of host memory the driver will touch, where no argument says so. The bindings
 * compare these with the size of a buffer. A size that does not fit 64 bits is UINT64_MAX. */

#ifndef CUB_EXTENT_H
#define CUB_EXTENT_H

#include <stdint.h>

/* The size of the wrapper that nvcc puts in a program. It only points at a fat binary, so nothing
 * can be checked. No image is this small. */
#define CUB_IMAGE_WRAPPER UINT64_C(1)

/* The bytes that a cubin or a fat binary needs, reading no more than `available` of them.
 * It is 0 for anything else, which the driver takes as text that ends in NUL. */
uint64_t cub_image_size(const void *image, uint64_t available);

/* The bytes that one side of a 2D or 3D copy reaches. The copy starts `x` bytes into row `y` of
 * layer `z`, in memory with `pitch` bytes to a row and `rows` rows to a layer. As for the driver, a
 * `pitch` or `rows` of 0 means as many as the copy needs. A 2D copy has a `depth` of 1. */
uint64_t cub_copy_extent(uint64_t x, uint64_t y, uint64_t z, uint64_t pitch, uint64_t rows,
                         uint64_t width, uint64_t height, uint64_t depth);

#endif
