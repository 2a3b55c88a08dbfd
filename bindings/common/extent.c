#include "extent.h"

#include <stddef.h>
#include <string.h>

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t sum(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static uint64_t product(uint64_t a, uint64_t b) {
    return b != 0 && a > UINT64_MAX / b ? UINT64_MAX : a * b;
}

uint64_t cub_copy_extent(uint64_t x, uint64_t y, uint64_t z, uint64_t pitch, uint64_t rows,
                         uint64_t width, uint64_t height, uint64_t depth) {
    if (width == 0 || height == 0 || depth == 0) return 0;
    uint64_t right = sum(x, width);
    pitch = pitch != 0 ? larger(pitch, width) : right;
    rows = rows != 0 ? larger(rows, height) : sum(y, height);
    uint64_t last_layer = sum(z, depth - 1);
    uint64_t last_row = sum(product(last_layer, rows), sum(y, height - 1));
    return sum(product(last_row, pitch), right);
}

typedef struct {
    const unsigned char *bytes;
    uint64_t available;
} image_view;

/* A little-endian number in an image. One that is cut off counts as zero. */
static uint64_t number_at(image_view image, uint64_t offset, size_t size) {
    uint64_t number = 0;
    if (sum(offset, size) <= image.available) memcpy(&number, image.bytes + offset, size);
    return number;
}

/* The header of a 64-bit ELF file, its two tables, and the sections that have contents. */
static uint64_t elf_size(image_view elf) {
    enum { E_PHOFF = 32, E_SHOFF = 40, E_PHENTSIZE = 54, E_PHNUM = 56, E_SHENTSIZE = 58 };
    enum { E_SHNUM = 60, HEADER_SIZE = 64, SH_TYPE = 4, SH_OFFSET = 24, SH_SIZE = 32 };
    enum { SHT_NOBITS = 8, SHT_LOPROC = 0x70000000 };

    uint64_t segments = number_at(elf, E_PHENTSIZE, 2) * number_at(elf, E_PHNUM, 2);
    uint64_t size = larger(HEADER_SIZE, sum(number_at(elf, E_PHOFF, 8), segments));

    uint64_t table = number_at(elf, E_SHOFF, 8), step = number_at(elf, E_SHENTSIZE, 2);
    uint64_t count = number_at(elf, E_SHNUM, 2);
    size = larger(size, sum(table, step * count));
    if (size > elf.available) return size;

    for (uint64_t i = 1; i < count; i++) {
        uint64_t section = table + i * step, type = number_at(elf, section + SH_TYPE, 4);
        /* Some of NVIDIA's own types have a size and no contents, as shared memory does. */
        if (type == SHT_NOBITS || type >= SHT_LOPROC) continue;
        uint64_t start = number_at(elf, section + SH_OFFSET, 8);
        size = larger(size, sum(start, number_at(elf, section + SH_SIZE, 8)));
    }
    return size;
}

static uint64_t fat_binary_size(image_view fat) {
    enum { HEADER_SIZE_AT = 6, BODY_SIZE_AT = 8, SMALLEST_HEADER = 16 };
    uint64_t size = sum(number_at(fat, HEADER_SIZE_AT, 2), number_at(fat, BODY_SIZE_AT, 8));
    return larger(SMALLEST_HEADER, size);
}

#define ELF_MAGIC 0x464C457F
#define FAT_BINARY_MAGIC 0xBA55ED50
#define WRAPPER_MAGIC 0x466243B1

uint64_t cub_image_size(const void *image, uint64_t available) {
    image_view view = {image, available};
    switch (number_at(view, 0, 4)) {
    case ELF_MAGIC:
        return elf_size(view);
    case FAT_BINARY_MAGIC:
        return fat_binary_size(view);
    case WRAPPER_MAGIC:
        return CUB_IMAGE_WRAPPER;
    default:
        return 0;
    }
}
