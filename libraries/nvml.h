/* NVML's macros that are not simple constants. */

/* NVIDIA has renumbered some field IDs between releases, so their macros ask the loaded library for
 * its release. To make them constants, define this as one release, such as 13000. Under NVIDIA's
 * own nvml.h, they are that header's constants. */
#ifndef CULOAD_RELEASE
#  define CULOAD_RELEASE cuload_version()
#endif
#define CULOAD_IS_FROM(first, end) (CULOAD_RELEASE >= (first) && CULOAD_RELEASE < (end))

#define NVML_MCDM_SUPPORT

/* Mocks of NVML declare its functions with these. */
#define DECLDIR
#ifndef DEPRECATED
#  define DEPRECATED(release) CULOAD_WARN_DEPRECATED
#endif

/* A struct's size, with its version in the top byte. */
#define NVML_STRUCT_VERSION(name, number)                                                          \
    (((unsigned int)(number) << 24) + (unsigned int)sizeof(nvml##name##_v##number##_t))

#define NVML_CUDA_DRIVER_VERSION_MAJOR(version) ((version) / 1000)
#define NVML_CUDA_DRIVER_VERSION_MINOR(version) ((version) / 10 % 100)

#define NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci) (pci)->domain, (pci)->bus, (pci)->device

/* Ranges of bits, as "last:first". */
#define NVML_VGPU_VIRTUALIZATION_CAP_MIGRATION 0 : 0
#define NVML_VGPU_PGPU_VIRTUALIZATION_CAP_MIGRATION 0 : 0

/* Despite their names, the _WIDTH constants are masks. */
#define CULOAD_FIELD(word, shift, mask) ((mask) & ((word) >> (shift)))
#define NVML_NVLINK_ERROR_COUNTER_BER_GET(word, field)                                             \
    CULOAD_FIELD(word, NVML_NVLINK_##field##_SHIFT, NVML_NVLINK_##field##_WIDTH)
#define NVML_GPU_FABRIC_HEALTH_GET(word, field)                                                    \
    CULOAD_FIELD(word, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT##field,                                   \
                 NVML_GPU_FABRIC_HEALTH_MASK_WIDTH##field)
#define NVML_GPU_FABRIC_HEALTH_TEST(word, field, state)                                            \
    (NVML_GPU_FABRIC_HEALTH_MASK##field##state == NVML_GPU_FABRIC_HEALTH_GET(word, field))

#define CULOAD_WORD(bit, set) (set)->mask[(bit) / NVML_255_MASK_BITS_PER_ELEM]
#define CULOAD_BIT(bit) (1u << (bit) % NVML_255_MASK_BITS_PER_ELEM)
#define NVML_255_MASK_BIT_GET_PTR(bit, set) (CULOAD_WORD(bit, set) & CULOAD_BIT(bit))
#define NVML_255_MASK_BIT_SET_PTR(bit, set) (CULOAD_WORD(bit, set) |= CULOAD_BIT(bit))
#define NVML_255_MASK_BIT_GET(bit, set) NVML_255_MASK_BIT_GET_PTR(bit, &(set))
#define NVML_255_MASK_BIT_SET(bit, set) NVML_255_MASK_BIT_SET_PTR(bit, &(set))
