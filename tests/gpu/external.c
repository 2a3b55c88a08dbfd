/* Memory and semaphores shared with Vulkan. Each side checks the bytes that the other wrote. */
#include "gpu.h"

GPU_SUITE(external);

#if !__has_include(<vulkan/vulkan.h>)

Test(external, memory_and_semaphores_are_shared_with_vulkan) {
    lacking("Vulkan's headers: install libvulkan-dev");
}

#else
#  include "../../examples/interop.h"

static void start_vulkan(void) {
    const char *absent = vulkan_open(device);
    if (absent) lacking(absent);
}

static void cuda_wait(CUexternalSemaphore semaphore, unsigned value) {
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait = {.params.fence.value = value};
    OK(cuWaitExternalSemaphoresAsync(&semaphore, &wait, 1, NULL));
}

static void cuda_signal(CUexternalSemaphore semaphore, unsigned value) {
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal = {.params.fence.value = value};
    OK(cuSignalExternalSemaphoresAsync(&semaphore, &signal, 1, NULL));
}

/* The fence must wait for as long as the gate holds back CUDA's signal, and no longer. */
static void expect_held_until_the_gate_opens(VkFence fence) {
    let_others_run();
    cr_assert_eq(VK(vkGetFenceStatus)(vulkan.device, fence), VK_NOT_READY);
    open_gate();
    vulkan_wait(fence);
    OK(cuStreamSynchronize(NULL));
}

Test(external, buffer_goes_to_cuda_and_back_ordered_by_a_timeline_semaphore) {
    start_vulkan();
    unsigned *in_vulkan, *in_cuda = pinned_words(0, 0);
    CUexternalMemory memory;
    CUexternalSemaphore semaphore;
    CUdeviceptr mapped;
    VkBuffer host = vulkan_host_buffer(BYTES, &in_vulkan);
    VkBuffer shared = vulkan_shared_buffer(BYTES, &memory);
    VkSemaphore timeline = vulkan_shared_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, &semaphore);
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole = {.size = BYTES};
    OK(cuExternalMemoryGetMappedBuffer(&mapped, memory, &whole));
    VkCommandBuffer upload = vulkan_upload(host, shared, BYTES);
    VkCommandBuffer download = vulkan_download(shared, host, BYTES);

    cuda_wait(semaphore, 1);
    OK(cuMemcpyDtoHAsync(in_cuda, mapped, BYTES, NULL));
    let_others_run();
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(NULL));
    fill(in_vulkan, 5, 3);
    vulkan_submit(upload, VK_NULL_HANDLE, timeline, 1);
    OK(cuStreamSynchronize(NULL));
    HOLDS(in_cuda, 5, 3);

    close_gate(NULL);
    OK(launch_affine(NULL, mapped, 2, 1));
    cuda_signal(semaphore, 2);
    expect_held_until_the_gate_opens(vulkan_submit(download, timeline, VK_NULL_HANDLE, 2));
    HOLDS(in_vulkan, 11, 6);

    OK(cuMemFree(mapped));
    OK(cuDestroyExternalMemory(memory));
    OK(cuDestroyExternalSemaphore(semaphore));
}

/* The levels of the image lie one after another in a buffer, with room to spare. */
enum { SIDE = 128, LEVELS = 4, TEXELS = 2 * SIDE * SIDE, IMAGE_BYTES = TEXELS * sizeof(unsigned) };

static size_t texels_before(unsigned level) {
    size_t texels = 0;
    for (size_t side = SIDE; level > 0; side /= 2, level--)
        texels += side * side;
    return texels;
}

static VkImage shared_image(CUexternalMemory *imported) {
    VkExternalMemoryImageCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                NULL, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                              .pNext = &external,
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = VK_FORMAT_R32_UINT,
                              .extent = {SIDE, SIDE, 1},
                              .mipLevels = LEVELS,
                              .arrayLayers = 1,
                              .samples = VK_SAMPLE_COUNT_1_BIT,
                              .tiling = VK_IMAGE_TILING_OPTIMAL,
                              .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                       VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                       VK_IMAGE_USAGE_SAMPLED_BIT};
    VkImage image;
    VkMemoryRequirements needs;
    VK_CHECK(vkCreateImage, vulkan.device, &info, NULL, &image);
    VK(vkGetImageMemoryRequirements)(vulkan.device, image, &needs);
    VkDeviceMemory memory = vulkan_share_memory(needs, image, VK_NULL_HANDLE, imported);
    VK_CHECK(vkBindImageMemory, vulkan.device, image, memory, 0);
    return image;
}

static void pass_image(VkCommandBuffer commands, VkImage image, VkImageLayout was, uint32_t from,
                       uint32_t to) {
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkImageMemoryBarrier change = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = was,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = from,
        .dstQueueFamilyIndex = to,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, LEVELS, 0, 1}};
    VK(vkCmdPipelineBarrier)(commands, stage, stage, 0, 0, NULL, 0, NULL, 1, &change);
}

static void record_image_copies(VkImage image, VkBuffer host, VkCommandBuffer upload,
                                VkCommandBuffer download) {
    VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    VkBufferImageCopy levels[LEVELS];
    for (unsigned level = 0; level < LEVELS; level++)
        levels[level] =
            (VkBufferImageCopy){.bufferOffset = texels_before(level) * sizeof(unsigned),
                                .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1},
                                .imageExtent = {SIDE >> level, SIDE >> level, 1}};

    pass_image(upload, image, VK_IMAGE_LAYOUT_UNDEFINED, FAMILY, FAMILY);
    VK(vkCmdCopyBufferToImage)(upload, host, image, general, LEVELS, levels);
    pass_image(upload, image, general, FAMILY, VK_QUEUE_FAMILY_EXTERNAL);

    pass_image(download, image, general, VK_QUEUE_FAMILY_EXTERNAL, FAMILY);
    VK(vkCmdCopyImageToBuffer)(download, image, general, host, LEVELS, levels);
}

/* Queues copies of every level: into `texels` if `reading`, or else out of them. */
static void copy_levels(CUmipmappedArray mipmap, unsigned *texels, int reading) {
    for (unsigned level = 0; level < LEVELS; level++) {
        CUarray array;
        OK(cuMipmappedArrayGetLevel(&array, mipmap, level));
        size_t side = SIDE >> level, row = side * sizeof *texels;
        unsigned *start = texels + texels_before(level);
        CUDA_MEMCPY2D copy = {.WidthInBytes = row, .Height = side};
        if (reading) {
            copy.srcMemoryType = CU_MEMORYTYPE_ARRAY, copy.srcArray = array;
            copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = start, copy.dstPitch = row;
        } else {
            copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = start, copy.srcPitch = row;
            copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = array;
        }
        OK(cuMemcpy2DAsync(&copy, NULL));
    }
}

static void number_texels(unsigned *texels, unsigned first) {
    for (unsigned i = 0; i < TEXELS; i++)
        texels[i] = first + i;
}

static void expect_texels(const unsigned *texels, unsigned first) {
    for (unsigned i = 0; i < texels_before(LEVELS); i++)
        cr_assert_eq(texels[i], first + i, "texel %u is %u, not %u", i, texels[i], first + i);
}

Test(external, mipmapped_array_goes_to_cuda_and_back_ordered_by_binary_semaphores) {
    enum { FROM_VULKAN = 1000000, FROM_CUDA = 2000000 };
    start_vulkan();
    unsigned *in_vulkan, *in_cuda;
    CUexternalMemory memory;
    CUexternalSemaphore uploaded, rewritten;
    CUmipmappedArray mipmap;
    OK(cuMemAllocHost((void **)&in_cuda, IMAGE_BYTES));
    VkBuffer host = vulkan_host_buffer(IMAGE_BYTES, &in_vulkan);
    VkImage image = shared_image(&memory);
    VkSemaphore to_cuda = vulkan_shared_semaphore(VK_SEMAPHORE_TYPE_BINARY, &uploaded);
    VkSemaphore to_vulkan = vulkan_shared_semaphore(VK_SEMAPHORE_TYPE_BINARY, &rewritten);
    CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC layout = {
        .arrayDesc = {.Width = SIDE,
                      .Height = SIDE,
                      .Format = CU_AD_FORMAT_UNSIGNED_INT32,
                      .NumChannels = 1},
        .numLevels = LEVELS};
    OK(cuExternalMemoryGetMappedMipmappedArray(&mipmap, memory, &layout));
    VkCommandBuffer upload = vulkan_begin(), download = vulkan_begin();
    record_image_copies(image, host, upload, download);

    number_texels(in_vulkan, FROM_VULKAN);
    vulkan_submit(upload, VK_NULL_HANDLE, to_cuda, 0);
    cuda_wait(uploaded, 0);
    copy_levels(mipmap, in_cuda, 1);
    OK(cuStreamSynchronize(NULL));
    expect_texels(in_cuda, FROM_VULKAN);

    number_texels(in_cuda, FROM_CUDA);
    close_gate(NULL);
    copy_levels(mipmap, in_cuda, 0);
    cuda_signal(rewritten, 0);
    expect_held_until_the_gate_opens(vulkan_submit(download, to_vulkan, VK_NULL_HANDLE, 0));
    expect_texels(in_vulkan, FROM_CUDA);

    OK(cuMipmappedArrayDestroy(mipmap));
    OK(cuDestroyExternalMemory(memory));
    OK(cuDestroyExternalSemaphore(uploaded));
    OK(cuDestroyExternalSemaphore(rewritten));
}

#endif
