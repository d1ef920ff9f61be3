/*
 * Runs the compute shader of the given name on the numbers from 0 to 63, and prints the results.
 * Only create_shader() has to do with kbundle. The rest is the least that Vulkan asks for, and
 * leaves it to the end of the process to destroy what it creates.
 */
#include <stdio.h>
#include <stdlib.h>

#include <kbundle_loader.h>
#include <vulkan/vulkan.h>

#include "shaders.h" /* kbundle writes it, to declare `shaders` and `shaders_size`. */

enum {
    COUNT = 64 /* This is one work group. */
};

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

#define CHECK(call) ((call) < VK_SUCCESS ? fail(#call, "failed") : (void)0)

static VkShaderModule create_shader(VkDevice device, const char *name)
{
    struct kbundle_loaded image;
    enum kbundle_load_status status = kbundle_load(shaders, shaders_size, name, NULL, &image);
    if (status != KBUNDLE_LOAD_OK)
        fail(name, kbundle_load_message(status));
    VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = image.size,
                                     .pCode = image.data};
    VkShaderModule shader;
    CHECK(vkCreateShaderModule(device, &info, NULL, &shader));
    kbundle_unload(&image);
    return shader;
}

struct gpu {
    VkPhysicalDevice physical;
    VkDevice device;
    uint32_t queue_family;
};

static uint32_t find_compute_queues(VkPhysicalDevice physical)
{
    VkQueueFamilyProperties families[16];
    uint32_t count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)
            return i;
    }
    fail("Vulkan", "the device cannot compute");
    return 0;
}

static struct gpu open_first_gpu(void)
{
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
    CHECK(vkCreateInstance(&instance_info, NULL, &instance));
    struct gpu gpu;
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &gpu.physical));
    if (count == 0)
        fail("Vulkan", "there is no device");
    gpu.queue_family = find_compute_queues(gpu.physical);
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = gpu.queue_family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(gpu.physical, &info, NULL, &gpu.device));
    return gpu;
}

/* Creates a buffer that the host can reach too, and gives its numbers. */
static uint32_t *create_buffer(const struct gpu *gpu, VkBuffer *buffer)
{
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = COUNT * sizeof(uint32_t),
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, *buffer, &needs);
    VkPhysicalDeviceMemoryProperties offers;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &offers);
    /* Vulkan promises that there is such a type. */
    uint32_t type = 0;
    uint32_t wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    while (!(needs.memoryTypeBits >> type & 1) ||
           (offers.memoryTypes[type].propertyFlags & wanted) != wanted)
        type++;
    VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size,
                                       .memoryTypeIndex = type};
    VkDeviceMemory memory;
    void *numbers;
    CHECK(vkAllocateMemory(gpu->device, &allocation, NULL, &memory));
    CHECK(vkBindBufferMemory(gpu->device, *buffer, memory, 0));
    CHECK(vkMapMemory(gpu->device, memory, 0, VK_WHOLE_SIZE, 0, &numbers));
    return numbers;
}

struct pipeline {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline handle;
};

static struct pipeline create_pipeline(VkDevice device, VkShaderModule shader)
{
    struct pipeline pipeline;
    VkDescriptorSetLayoutBinding binding = {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                            .descriptorCount = 1,
                                            .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo set = {.sType =
                                               VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = 1,
                                           .pBindings = &binding};
    CHECK(vkCreateDescriptorSetLayout(device, &set, NULL, &pipeline.set_layout));
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &pipeline.set_layout};
    CHECK(vkCreatePipelineLayout(device, &layout, NULL, &pipeline.layout));
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = shader,
                  .pName = "main"},
        .layout = pipeline.layout};
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline.handle));
    return pipeline;
}

static VkDescriptorSet describe_buffer(VkDevice device, VkDescriptorSetLayout layout,
                                       VkBuffer buffer)
{
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = 1,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &size};
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &layout};
    VkDescriptorSet set;
    CHECK(vkCreateDescriptorPool(device, &pool, NULL, &info.descriptorPool));
    CHECK(vkAllocateDescriptorSets(device, &info, &set));
    VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = set,
                                  .descriptorCount = 1,
                                  .descriptorType = size.type,
                                  .pBufferInfo = &whole};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    return set;
}

static void run(const struct gpu *gpu, const struct pipeline *pipeline, VkDescriptorSet set)
{
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = gpu->queue_family};
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = 1};
    VkCommandBuffer commands;
    CHECK(vkCreateCommandPool(gpu->device, &pool, NULL, &info.commandPool));
    CHECK(vkAllocateCommandBuffers(gpu->device, &info, &commands));

    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkMemoryBarrier to_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    CHECK(vkBeginCommandBuffer(commands, &begin));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1, &set,
                            0, NULL);
    vkCmdDispatch(commands, 1, 1, 1);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &to_host, 0, NULL, 0, NULL);
    CHECK(vkEndCommandBuffer(commands));

    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands};
    VkQueue queue;
    vkGetDeviceQueue(gpu->device, gpu->queue_family, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("usage", "compute square|triple");
    struct gpu gpu = open_first_gpu();
    struct pipeline pipeline = create_pipeline(gpu.device, create_shader(gpu.device, argv[1]));
    VkBuffer buffer;
    uint32_t *numbers = create_buffer(&gpu, &buffer);
    for (uint32_t i = 0; i < COUNT; i++)
        numbers[i] = i;
    run(&gpu, &pipeline, describe_buffer(gpu.device, pipeline.set_layout, buffer));
    for (uint32_t i = 0; i < COUNT; i++)
        printf("%u%c", (unsigned)numbers[i], i + 1 < COUNT ? ' ' : '\n');
    return 0;
}
