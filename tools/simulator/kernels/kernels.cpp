// Kernels, their arguments and their launches. A kernel's handle points to a Launch.
#include <algorithm>
#include <cstring>

#include "simulator/faults/guard_functions.hpp"
#include "simulator/intel_builds.hpp"
#include "simulator/kernels/module.hpp"
#include "simulator/refusals.hpp"
#include "simulator/tables.hpp"
#include "simulator/work/queues.hpp"

namespace zemem::sim {
namespace {

const KernelCode& code_of(ze_kernel_handle_t kernel) { return *object<Launch>(kernel).code; }

Launch launch_of(std::shared_ptr<const KernelCode> code) {
  Launch launch{std::move(code)};
  for (const Parameter& parameter : launch.code->signature.parameters) {
    launch.arguments.push_back({std::vector<std::byte>(parameter.size)});
  }
  const Dimensions& required = launch.code->signature.required_group_size;
  if (required[0] != 0) launch.group_size = required;
  return launch;
}

ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* desc,
                          ze_kernel_handle_t* handle) {
  std::shared_ptr<const KernelCode> code;
  const ze_result_t result = object<Module>(module).find_kernel(desc->pKernelName, code);
  return result != ZE_RESULT_SUCCESS ? result : hand_out(handle, new Launch(launch_of(std::move(code))));
}

// No value means zeroes, and so does the part that a short value leaves out.
ze_result_t put_argument(Launch& kernel, std::uint32_t index, std::size_t size, const void* value) {
  if (index >= kernel.arguments.size()) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  Argument& argument = kernel.arguments[index];
  if (kernel.code->signature.parameters[index].kind == ParameterKind::local) {
    argument.local_size = size;
    return ZE_RESULT_SUCCESS;
  }
  // Programs pass a narrow integer in a whole word, and Intel's driver takes its first bytes.
  if (value != nullptr && size > std::max(argument.bytes.size(), sizeof(std::uint64_t))) {
    return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  }
  std::ranges::fill(argument.bytes, std::byte{0});
  if (value != nullptr) {
    std::copy_n(static_cast<const std::byte*>(value), std::min(size, argument.bytes.size()),
                argument.bytes.begin());
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_argument(ze_kernel_handle_t kernel, std::uint32_t index, std::size_t size,
                         const void* value) {
  return put_argument(object<Launch>(kernel), index, size, value);
}

ze_result_t get_argument_size(ze_kernel_handle_t kernel, std::uint32_t index, std::uint32_t* size) {
  const auto& parameters = code_of(kernel).signature.parameters;
  if (index >= parameters.size()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *size = static_cast<std::uint32_t>(parameters[index].size);
  return ZE_RESULT_SUCCESS;
}

ze_result_t put_group_size(Launch& kernel, Dimensions size) {
  // A built-in kernel runs once, so any size will do.
  if (kernel.code->cost(kernel)) return ZE_RESULT_SUCCESS;
  if (std::ranges::min(size) == 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const Dimensions& required = kernel.code->signature.required_group_size;
  const std::uint64_t most = kernel.code->resources.max_group_size;
  if (std::ranges::max(size) > most || std::uint64_t{size[0]} * size[1] * size[2] > most ||
      (required[0] != 0 && size != required)) {
    return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  }
  kernel.group_size = size;
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_group_size(ze_kernel_handle_t kernel, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  return put_group_size(object<Launch>(kernel), {x, y, z});
}

// The largest divisor of each global size that still fits, x first, since the engines vectorise along x.
ze_result_t suggest_group_size(ze_kernel_handle_t kernel, std::uint32_t global_x, std::uint32_t global_y,
                               std::uint32_t global_z, std::uint32_t* x, std::uint32_t* y, std::uint32_t* z) {
  const Dimensions global{global_x, global_y, global_z};
  if (std::ranges::min(global) == 0) return ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
  Dimensions size = code_of(kernel).signature.required_group_size;
  if (size[0] == 0) {
    // A group runs on one thread, so a small range is cut into several groups to occupy the processors.
    constexpr std::uint64_t fewest_groups = 16;
    constexpr std::uint64_t smallest_useful = 16;
    constexpr std::uint64_t largest_useful = 1024;
    const std::uint64_t items =
        std::min<std::uint64_t>(std::uint64_t{global_x} * global_y, UINT32_MAX) * global_z;
    auto room =
        static_cast<std::uint32_t>(std::clamp(items / fewest_groups, smallest_useful, largest_useful));
    room = std::min(room, code_of(kernel).resources.max_group_size);
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
      size[axis] = std::min(room, global[axis]);
      while (global[axis] % size[axis] != 0) --size[axis];
      room /= size[axis];
    }
  }
  *x = size[0];
  *y = size[1];
  *z = size[2];
  return ZE_RESULT_SUCCESS;
}

// An engine may run groups one after the other, so only a single group can be sure to meet at a barrier.
ze_result_t suggest_cooperative_groups(ze_kernel_handle_t /*kernel*/, std::uint32_t* count) {
  *count = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_global_offset(ze_kernel_handle_t kernel, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  object<Launch>(kernel).global_offset = {x, y, z};
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  object<Launch>(kernel).indirect_access = flags;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t* flags) {
  *flags = object<Launch>(kernel).indirect_access;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_kernel_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
  const KernelSignature& signature = code_of(kernel).signature;
  const KernelResources& resources = code_of(kernel).resources;
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .numKernelArgs = static_cast<std::uint32_t>(signature.parameters.size()),
                 .requiredGroupSizeX = signature.required_group_size[0],
                 .requiredGroupSizeY = signature.required_group_size[1],
                 .requiredGroupSizeZ = signature.required_group_size[2],
                 .requiredSubgroupSize = signature.required_sub_group_size,
                 .maxSubgroupSize = resources.sub_group_size,
                 .maxNumSubgroups = std::max(resources.max_group_size / resources.sub_group_size, 1U),
                 .localMemSize = resources.local_memory,
                 .privateMemSize = resources.private_memory};
  if (auto* preferred = find_in_chain<ze_kernel_preferred_group_size_properties_t>(
          properties->pNext, ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES)) {
    preferred->preferredMultiple = resources.sub_group_size;
  }
  if (auto* most = find_in_chain<newer::FlagsDesc>(properties->pNext, newer::max_group_size_type)) {
    most->flags = resources.max_group_size;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_kernel_name(ze_kernel_handle_t kernel, std::size_t* size, char* text) {
  return hand_out_text(code_of(kernel).signature.name, size, text);
}

ze_result_t get_source_attributes(ze_kernel_handle_t kernel, std::uint32_t* size, char** text) {
  const KernelSignature& signature = code_of(kernel).signature;
  const auto [x, y, z] = signature.required_group_size;
  std::string attributes;
  if (x != 0) {
    attributes =
        "reqd_work_group_size(" + std::to_string(x) + ',' + std::to_string(y) + ',' + std::to_string(z) + ')';
  }
  if (signature.required_sub_group_size != 0) {
    if (!attributes.empty()) attributes += ' ';
    attributes += "intel_reqd_sub_group_size(" + std::to_string(signature.required_sub_group_size) + ')';
  }
  std::size_t length = *size;
  hand_out_text(attributes, &length, text != nullptr ? *text : nullptr);
  *size = static_cast<std::uint32_t>(length);
  return ZE_RESULT_SUCCESS;
}

Dimensions dimensions_of(const ze_group_count_t& groups) {
  return {groups.groupCountX, groups.groupCountY, groups.groupCountZ};
}

ze_result_t append(ze_command_list_handle_t list, Launch launch, Events events) {
  Bytes local_memory = launch.code->resources.local_memory;
  for (const Argument& argument : launch.arguments) {
    local_memory += std::min<Bytes>(argument.local_size, UINT32_MAX);
  }
  if (local_memory > launch.code->resources.max_local_memory) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  launch.site = current_launch_site();
  launch.tag = current_launch_tag();
  launch.epoch = current_launch_epoch();
  return object<List>(list).append({std::move(launch)}, events);
}

ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t* groups, ze_event_handle_t signal, std::uint32_t count,
                          ze_event_handle_t* waits) {
  Launch launch = object<Launch>(kernel);
  if (groups != nullptr) launch.group_count = dimensions_of(*groups);
  return append(list, std::move(launch), {signal, count, waits});
}

ze_result_t append_cooperative_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                      const ze_group_count_t* groups, ze_event_handle_t signal,
                                      std::uint32_t count, ze_event_handle_t* waits) {
  const bool is_compiled = !code_of(kernel).cost(object<Launch>(kernel));
  if (is_compiled && std::ranges::max(dimensions_of(*groups)) > 1) {
    explain_refusal(Lack::root_group, "a cooperative launch of several groups");
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  return append_launch(list, kernel, groups, signal, count, waits);
}

ze_result_t append_indirect_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                   const ze_group_count_t* groups, ze_event_handle_t signal,
                                   std::uint32_t count, ze_event_handle_t* waits) {
  Launch launch = object<Launch>(kernel);
  launch.group_count_at = address_of(groups);
  return append(list, std::move(launch), {signal, count, waits});
}

ze_result_t append_indirect_launches(ze_command_list_handle_t list, std::uint32_t kernel_count,
                                     ze_kernel_handle_t* kernels, const std::uint32_t* launch_count,
                                     const ze_group_count_t* groups, ze_event_handle_t signal,
                                     std::uint32_t count, ze_event_handle_t* waits) {
  ze_result_t result = object<List>(list).append({}, {nullptr, count, waits});
  for (std::uint32_t index = 0; index < kernel_count && result == ZE_RESULT_SUCCESS; ++index) {
    Launch launch = object<Launch>(kernels[index]);
    launch.group_count_at = address_of(groups) + index * sizeof *groups;
    launch.launch_count_at = address_used(BaseUse::launch_count, launch_count);
    launch.position = index;
    result = append(list, std::move(launch), {});
  }
  return result != ZE_RESULT_SUCCESS ? result : object<List>(list).append({}, {signal});
}

ze_result_t append_launch_with(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                               const ze_group_count_t* groups, const void* next, ze_event_handle_t signal,
                               std::uint32_t count, ze_event_handle_t* waits) {
  const auto* wish = find_in_chain<newer::CooperativeDesc>(next, newer::cooperative_launch_type);
  const auto append_it =
      wish != nullptr && wish->is_cooperative != 0 ? append_cooperative_launch : append_launch;
  return append_it(list, kernel, groups, signal, count, waits);
}

// The argument for local memory points to its size.
ze_result_t append_launch_with_arguments(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                         ze_group_count_t groups, newer::GroupSize size, void** arguments,
                                         const void* next, ze_event_handle_t signal, std::uint32_t count,
                                         ze_event_handle_t* waits) {
  const ze_result_t result = set_group_size(kernel, size.x, size.y, size.z);
  if (result != ZE_RESULT_SUCCESS) return result;
  const auto& parameters = code_of(kernel).signature.parameters;
  for (std::uint32_t index = 0; arguments != nullptr && index < parameters.size(); ++index) {
    std::size_t length = parameters[index].size;
    if (parameters[index].kind == ParameterKind::local && arguments[index] != nullptr) {
      std::memcpy(&length, arguments[index], sizeof length);
    }
    set_argument(kernel, index, length, arguments[index]);
  }
  return append_launch_with(list, kernel, &groups, next, signal, count, waits);
}

ze_result_t next_command_id(ze_command_list_handle_t list, const newer::FlagsDesc* /*desc*/,
                            std::uint64_t* id) {
  *id = object<List>(list).commands.size() + 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t next_command_id_with(ze_command_list_handle_t list, const newer::FlagsDesc* desc,
                                 std::uint32_t /*count*/, ze_kernel_handle_t* /*kernels*/,
                                 std::uint64_t* id) {
  return next_command_id(list, desc, id);
}

Launch* recorded_launch(ze_command_list_handle_t list, std::uint64_t id) {
  auto& commands = object<List>(list).commands;
  return id - 1 < commands.size() ? std::get_if<Launch>(&commands[id - 1].action) : nullptr;
}

ze_result_t update_launch(ze_command_list_handle_t list, const newer::Node& node) {
  if (node.stype < newer::mutable_argument_type || node.stype > newer::mutable_global_offset_type) {
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  // Each of these descriptors has its command's id in the same place.
  const auto& sizes = reinterpret_cast<const newer::MutableDimensionsDesc&>(node);
  Launch* launch = recorded_launch(list, sizes.command);
  if (launch == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (node.stype == newer::mutable_argument_type) {
    const auto& change = reinterpret_cast<const newer::MutableArgumentDesc&>(node);
    return put_argument(*launch, change.index, change.size, change.value);
  }
  if (node.stype == newer::mutable_group_size_type)
    return put_group_size(*launch, {sizes.x, sizes.y, sizes.z});
  if (node.stype == newer::mutable_group_count_type) {
    launch->group_count = dimensions_of(*reinterpret_cast<const newer::MutableGroupCountDesc&>(node).count);
  } else {
    launch->global_offset = {sizes.x, sizes.y, sizes.z};
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t update_commands(ze_command_list_handle_t list, const newer::FlagsDesc* desc) {
  for (const auto* node = static_cast<const newer::Node*>(desc->node.next); node != nullptr;
       node = static_cast<const newer::Node*>(node->next)) {
    if (const ze_result_t result = update_launch(list, *node); result != ZE_RESULT_SUCCESS) return result;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t update_kernels(ze_command_list_handle_t list, std::uint32_t count, std::uint64_t* ids,
                           ze_kernel_handle_t* kernels) {
  for (std::uint32_t index = 0; index < count; ++index) {
    Launch* launch = recorded_launch(list, ids[index]);
    if (launch == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    const Dimensions group_count = launch->group_count;
    const std::uint32_t site = launch->site;
    const guards::LaunchTag tag = launch->tag;
    *launch = object<Launch>(kernels[index]);
    launch->site = site;
    launch->tag = tag;
    launch->group_count = group_count;
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_kernel(Table table) {
  auto& kernel = table.as<ze_kernel_dditable_t>();
  kernel.pfnCreate = entry<create_kernel>;
  kernel.pfnDestroy = entry<destroy<Launch, ze_kernel_handle_t>>;
  kernel.pfnSetArgumentValue = entry<set_argument>;
  kernel.pfnSetCacheConfig = succeed;
  kernel.pfnSetGroupSize = entry<set_group_size>;
  kernel.pfnSuggestGroupSize = entry<suggest_group_size>;
  kernel.pfnSuggestMaxCooperativeGroupCount = entry<suggest_cooperative_groups>;
  kernel.pfnGetIndirectAccess = entry<get_indirect_access>;
  kernel.pfnGetSourceAttributes = entry<get_source_attributes>;
  kernel.pfnSetIndirectAccess = entry<set_indirect_access>;
  kernel.pfnGetProperties = entry<get_kernel_properties>;
  kernel.pfnGetName = entry<get_kernel_name>;
}

void fill_kernel_exp(Table table) {
  table.as<ze_kernel_exp_dditable_t>().pfnSetGlobalOffsetExp = entry<set_global_offset>;
}

void fill_launches(Table table) {
  auto& list = table.as<ze_command_list_dditable_t>();
  list.pfnAppendLaunchKernel = entry<append_launch>;
  list.pfnAppendLaunchCooperativeKernel = entry<append_cooperative_launch>;
  list.pfnAppendLaunchKernelIndirect = entry<append_indirect_launch>;
  list.pfnAppendLaunchMultipleKernelsIndirect = entry<append_indirect_launches>;
  table.put(newer_entry::zeCommandListAppendLaunchKernelWithParameters, entry<append_launch_with>);
  table.put(newer_entry::zeCommandListAppendLaunchKernelWithArguments, entry<append_launch_with_arguments>);
}

void fill_mutable_launches(Table table) {
  table.put(newer_entry::zeCommandListGetNextCommandIdExp, entry<next_command_id>);
  table.put(newer_entry::zeCommandListUpdateMutableCommandsExp, entry<update_commands>);
  table.put(newer_entry::zeCommandListGetNextCommandIdWithKernelsExp, entry<next_command_id_with>);
  table.put(newer_entry::zeCommandListUpdateMutableCommandKernelsExp, entry<update_kernels>);
}

void* kernel_extension(std::string_view name) {
  return offer<get_argument_size>(newer_extension::zexKernelGetArgumentSize, name);
}

}  // namespace zemem::sim
