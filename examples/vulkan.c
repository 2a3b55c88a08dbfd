/* Vulkan fills a buffer, CUDA squares it in place, and Vulkan reads it back. One timeline
 * semaphore orders the three steps, so the CPU waits only for the last. */
#include "interop.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(unsigned) };
enum { FILLED = 1, SQUARED = 2 };

int main(void) {
    CUdevice device;
    if (!open_gpu(&device)) return EXIT_SUCCESS;
    const char *lacking = vulkan_open(device);
    if (lacking) {
        printf("No Vulkan: needs %s\n", lacking);
        return EXIT_SUCCESS;
    }

    CUfunction square = load_square();
    unsigned *values;
    CUexternalMemory memory;
    CUexternalSemaphore semaphore;
    VkBuffer host = vulkan_host_buffer(BYTES, &values);
    VkBuffer shared = vulkan_shared_buffer(BYTES, &memory);
    VkSemaphore timeline = vulkan_shared_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, &semaphore);

    CUdeviceptr on_device;
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole = {.size = BYTES};
    CHECK(cuExternalMemoryGetMappedBuffer(&on_device, memory, &whole));

    for (unsigned i = 0; i < COUNT; i++)
        values[i] = i;
    vulkan_submit(vulkan_upload(host, shared, BYTES), VK_NULL_HANDLE, timeline, FILLED);

    void *arguments[] = {&on_device};
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS filled = {.params.fence.value = FILLED};
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS squared = {.params.fence.value = SQUARED};
    CHECK(cuWaitExternalSemaphoresAsync(&semaphore, &filled, 1, NULL));
    CHECK(cuLaunchKernel(square, 1, 1, 1, COUNT, 1, 1, 0, NULL, arguments, NULL));
    CHECK(cuSignalExternalSemaphoresAsync(&semaphore, &squared, 1, NULL));

    VkCommandBuffer download = vulkan_download(shared, host, BYTES);
    vulkan_wait(vulkan_submit(download, timeline, VK_NULL_HANDLE, SQUARED));
    verify_squares(values, COUNT);
    printf("Verified %d squares in a buffer shared with Vulkan\n", COUNT);

    CHECK(cuStreamSynchronize(NULL));
    CHECK(cuMemFree(on_device));
    CHECK(cuDestroyExternalMemory(memory));
    CHECK(cuDestroyExternalSemaphore(semaphore));
    return EXIT_SUCCESS;
}
