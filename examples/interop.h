/* The Vulkan side of sharing memory and semaphores with CUDA on Linux. Like the driver, Vulkan's
 * loader is opened at run time. Vulkan's objects last until the process ends. */
#ifndef INTEROP_H
#define INTEROP_H

#define VK_NO_PROTOTYPES
#include "example.h"
#include <dlfcn.h>
#include <string.h>
#include <vulkan/vulkan.h>

static struct {
    PFN_vkGetInstanceProcAddr find;
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
} vulkan;

/* The first queue family of an NVIDIA GPU takes every kind of command. */
enum { FAMILY = 0, MAX_GPUS = 64 };

#define VK(function) ((PFN_##function)vulkan.find(vulkan.instance, #function))
#define VK_CHECK(function, ...) vulkan_check(VK(function)(__VA_ARGS__), #function)
static inline void vulkan_check(VkResult result, const char *function) {
    if (result == VK_SUCCESS) return;
    fprintf(stderr, "%s: VkResult %d\n", function, result);
    exit(EXIT_FAILURE);
}

static inline VkPhysicalDevice vulkan_find_gpu(CUdevice device) {
    CUuuid uuid;
    CHECK(cuDeviceGetUuid(&uuid, device));
    VkPhysicalDevice gpus[MAX_GPUS];
    uint32_t count = MAX_GPUS;
    if (VK(vkEnumeratePhysicalDevices)(vulkan.instance, &count, gpus) < 0) return NULL;
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceIDProperties id = {.sType =
                                               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &id};
        VK(vkGetPhysicalDeviceProperties2)(gpus[i], &properties);
        if (memcmp(id.deviceUUID, uuid.bytes, VK_UUID_SIZE) == 0) return gpus[i];
    }
    return NULL;
}

static inline void vulkan_create_device(void) {
    const char *extensions[] = {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
                                VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};
    VkPhysicalDeviceVulkan12Features features = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .timelineSemaphore = VK_TRUE};
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = FAMILY,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 .pNext = &features,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue,
                                 .enabledExtensionCount = 2,
                                 .ppEnabledExtensionNames = extensions};
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = FAMILY};
    VK_CHECK(vkCreateDevice, vulkan.physical, &device, NULL, &vulkan.device);
    VK_CHECK(vkCreateCommandPool, vulkan.device, &pool, NULL, &vulkan.pool);
    VK(vkGetDeviceQueue)(vulkan.device, FAMILY, 0, &vulkan.queue);
}

/* Opens Vulkan on the same GPU as `device`. Returns NULL, or what this machine lacks. */
static inline const char *vulkan_open(CUdevice device) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
    if (!loader) return "libvulkan.so.1";
    *(void **)&vulkan.find = dlsym(loader, "vkGetInstanceProcAddr");

    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo instance = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
    if (VK(vkCreateInstance)(&instance, NULL, &vulkan.instance) == VK_SUCCESS)
        vulkan.physical = vulkan_find_gpu(device);
    if (!vulkan.physical) return "a Vulkan driver for this GPU";
    vulkan_create_device();
    return NULL;
}

static inline VkDeviceMemory vulkan_allocate(VkMemoryRequirements needs,
                                             VkMemoryPropertyFlags wanted, const void *next) {
    VkPhysicalDeviceMemoryProperties offered;
    VK(vkGetPhysicalDeviceMemoryProperties)(vulkan.physical, &offered);
    for (uint32_t type = 0; type < offered.memoryTypeCount; type++) {
        if (!(needs.memoryTypeBits >> type & 1)) continue;
        if ((offered.memoryTypes[type].propertyFlags & wanted) != wanted) continue;
        VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, needs.size,
                                     type};
        VkDeviceMemory memory;
        VK_CHECK(vkAllocateMemory, vulkan.device, &info, NULL, &memory);
        return memory;
    }
    fprintf(stderr, "Vulkan offers no memory with the properties %#x\n", wanted);
    exit(EXIT_FAILURE);
}

/* Allocates memory for one image or one buffer, and imports it. CUDA takes over the descriptor. */
static inline VkDeviceMemory vulkan_share_memory(VkMemoryRequirements needs, VkImage image,
                                                 VkBuffer buffer, CUexternalMemory *imported) {
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               NULL, image, buffer};
    VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                           &dedicated,
                                           VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkDeviceMemory memory = vulkan_allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &exported);

    VkMemoryGetFdInfoKHR request = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, memory,
                                    VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC handle = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                               .size = needs.size,
                                               .flags = CUDA_EXTERNAL_MEMORY_DEDICATED};
    VK_CHECK(vkGetMemoryFdKHR, vulkan.device, &request, &handle.handle.fd);
    CHECK(cuImportExternalMemory(imported, &handle));
    return memory;
}

static inline VkBuffer vulkan_buffer(size_t bytes, const void *next, VkMemoryRequirements *needs) {
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .pNext = next,
                               .size = bytes,
                               .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    VK_CHECK(vkCreateBuffer, vulkan.device, &info, NULL, &buffer);
    VK(vkGetBufferMemoryRequirements)(vulkan.device, buffer, needs);
    return buffer;
}

static inline VkBuffer vulkan_shared_buffer(size_t bytes, CUexternalMemory *imported) {
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkMemoryRequirements needs;
    VkBuffer buffer = vulkan_buffer(bytes, &external, &needs);
    VkDeviceMemory memory = vulkan_share_memory(needs, VK_NULL_HANDLE, buffer, imported);
    VK_CHECK(vkBindBufferMemory, vulkan.device, buffer, memory, 0);
    return buffer;
}

/* A buffer that only Vulkan and the CPU see. */
static inline VkBuffer vulkan_host_buffer(size_t bytes, unsigned **mapped) {
    VkMemoryRequirements needs;
    VkBuffer buffer = vulkan_buffer(bytes, NULL, &needs);
    VkDeviceMemory memory = vulkan_allocate(
        needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, NULL);
    VK_CHECK(vkBindBufferMemory, vulkan.device, buffer, memory, 0);
    VK_CHECK(vkMapMemory, vulkan.device, memory, 0, bytes, 0, (void **)mapped);
    return buffer;
}

static inline VkSemaphore vulkan_shared_semaphore(VkSemaphoreType type,
                                                  CUexternalSemaphore *imported) {
    VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, type, 0};
    VkExportSemaphoreCreateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, &kind,
                                            VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported, 0};
    VkSemaphore semaphore;
    VK_CHECK(vkCreateSemaphore, vulkan.device, &info, NULL, &semaphore);

    VkSemaphoreGetFdInfoKHR request = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, NULL, semaphore,
                                       VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT};
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC handle = {
        .type = type == VK_SEMAPHORE_TYPE_TIMELINE
                    ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
                    : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD};
    VK_CHECK(vkGetSemaphoreFdKHR, vulkan.device, &request, &handle.handle.fd);
    CHECK(cuImportExternalSemaphore(imported, &handle));
    return semaphore;
}

static inline VkCommandBuffer vulkan_begin(void) {
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                        vulkan.pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;
    VK_CHECK(vkAllocateCommandBuffers, vulkan.device, &info, &commands);
    VK_CHECK(vkBeginCommandBuffer, commands, &begin);
    return commands;
}

/* Runs the commands after `wait` and then signals `signal`; either may be null. A timeline
 * semaphore is waited for, or set, at `value`. The fence tells when the CPU may read the result. */
static inline VkFence vulkan_submit(VkCommandBuffer commands, VkSemaphore wait, VkSemaphore signal,
                                    uint64_t value) {
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    PFN_vkCmdPipelineBarrier barrier = VK(vkCmdPipelineBarrier);
    barrier(commands, stage, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, NULL, 0, NULL);
    VK_CHECK(vkEndCommandBuffer, commands);

    uint32_t waits = wait != VK_NULL_HANDLE, signals = signal != VK_NULL_HANDLE;
    VkTimelineSemaphoreSubmitInfo values = {
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, waits, &value, signals, &value};
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           &values,
                           waits,
                           &wait,
                           &stage,
                           1,
                           &commands,
                           signals,
                           &signal};
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    VK_CHECK(vkCreateFence, vulkan.device, &info, NULL, &fence);
    VK_CHECK(vkQueueSubmit, vulkan.queue, 1, &submit, fence);
    return fence;
}

static inline void vulkan_wait(VkFence fence) {
    VK_CHECK(vkWaitForFences, vulkan.device, 1, &fence, VK_TRUE, UINT64_MAX);
}

static inline void vulkan_pass_buffer(VkCommandBuffer commands, VkBuffer buffer, uint32_t from,
                                      uint32_t to) {
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkBufferMemoryBarrier change = {.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                    .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                    .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT,
                                    .srcQueueFamilyIndex = from,
                                    .dstQueueFamilyIndex = to,
                                    .buffer = buffer,
                                    .size = VK_WHOLE_SIZE};
    VK(vkCmdPipelineBarrier)(commands, stage, stage, 0, 0, NULL, 1, &change, 0, NULL);
}

/* Commands that fill a shared buffer and hand it to CUDA. */
static inline VkCommandBuffer vulkan_upload(VkBuffer host, VkBuffer shared, size_t bytes) {
    VkCommandBuffer commands = vulkan_begin();
    VK(vkCmdCopyBuffer)(commands, host, shared, 1, &(VkBufferCopy){.size = bytes});
    vulkan_pass_buffer(commands, shared, FAMILY, VK_QUEUE_FAMILY_EXTERNAL);
    return commands;
}

/* Commands that take a shared buffer back from CUDA and read it. */
static inline VkCommandBuffer vulkan_download(VkBuffer shared, VkBuffer host, size_t bytes) {
    VkCommandBuffer commands = vulkan_begin();
    vulkan_pass_buffer(commands, shared, VK_QUEUE_FAMILY_EXTERNAL, FAMILY);
    VK(vkCmdCopyBuffer)(commands, shared, host, 1, &(VkBufferCopy){.size = bytes});
    return commands;
}

#endif
