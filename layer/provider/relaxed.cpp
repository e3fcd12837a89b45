#include "provider/relaxed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace zemem {
namespace {

// Also in the compiler's own spellings, -cl-intel-... and -ze-intel-...
constexpr std::string_view flag_stem = "greater-than-4GB-buffer-required";

bool mentions_flag(const char* flags) {
  return flags != nullptr && std::string_view(flags).find(flag_stem) != std::string_view::npos;
}

// Intel's driver moves the usual spelling out of each input of a program, and joins what it moved with no
// space between, so that two inputs with the flag have none. This spelling stays where it is.
constexpr std::string_view compilers_flag = "-cl-intel-greater-than-4GB-buffer-required";

bool mentions_compilers_flag(const char* flags) {
  return flags != nullptr && std::string_view(flags).find(compilers_flag) != std::string_view::npos;
}

std::string with_flag(const char* flags) {
  if (mentions_flag(flags)) return flags;
  return flags == nullptr || *flags == '\0' ? std::string(large_offsets_flag)
                                            : fmt::format("{} {}", flags, large_offsets_flag);
}

const ze_module_program_exp_desc_t* program_of(const ze_module_desc_t& desc) {
  return static_cast<const ze_module_program_exp_desc_t*>(
      find_in_chain(desc.pNext, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC));
}

}  // namespace

bool is_relaxed(const Request& request) {
  const void* first = request.owner.kind == Kind::host ? request.host_chain() : request.device_chain();
  if (request.owner.kind == Kind::device)
    first = find_in_chain(first, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
  return first != nullptr && node_at(first).type == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
}

bool is_over_max_alloc(const Request& request) {
  return request.owner.device != nullptr && request.size > request.owner.device->max_alloc;
}

RelaxedRequest::RelaxedRequest(const Request& original, const Settings& settings) : request_(original) {
  // The driver would take an import whose node is no longer first for a new allocation.
  if (!settings.relaxed || !is_over_max_alloc(original) ||
      !original.owner.device->driver->has_relaxed_limits || !original.has_descriptors() ||
      is_relaxed(original) || original.is_import()) {
    return;
  }
  // Drivers read only the first node of a host descriptor, and only the device descriptor of shared memory.
  node_ = {ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, nullptr,
           ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
  const auto prepend = [&](auto& copy, const auto*& desc) {
    copy = *desc;
    node_.pNext = copy.pNext;
    copy.pNext = &node_;
    desc = &copy;
  };
  if (original.owner.kind == Kind::host) {
    prepend(host_desc_, request_.host_desc);
  } else {
    prepend(device_desc_, request_.device_desc);
  }
}

bool has_large_offsets(const ze_module_desc_t& desc) {
  if (desc.format == ZE_MODULE_FORMAT_NATIVE) {
    // Intel's binaries keep the options that they were built with.
    const std::string_view binary(reinterpret_cast<const char*>(desc.pInputModule),
                                  desc.pInputModule == nullptr ? 0 : desc.inputSize);
    return binary.find(flag_stem) != std::string_view::npos;
  }
  const auto* program = program_of(desc);
  if (program == nullptr) return mentions_flag(desc.pBuildFlags);
  // The inputs are built together, with all their flags.
  return program->pBuildFlags != nullptr &&
         std::ranges::any_of(std::span(program->pBuildFlags, program->count), mentions_flag);
}

RelaxedModule::RelaxedModule(const ze_module_desc_t& original) : desc_(original) {
  if (original.format == ZE_MODULE_FORMAT_NATIVE) return;
  const auto* program = program_of(original);
  if (program == nullptr) {
    flags_ = with_flag(original.pBuildFlags);
    desc_.pBuildFlags = flags_.c_str();
    return;
  }
  input_flags_.resize(program->count, "");
  if (program->pBuildFlags != nullptr)
    std::copy_n(program->pBuildFlags, program->count, input_flags_.begin());
  if (input_flags_.empty() || std::ranges::any_of(input_flags_, mentions_compilers_flag)) return;
  // The inputs are built together, and their flags too are joined with no space between.
  flags_ = fmt::format(" {} {}", compilers_flag, input_flags_[0] != nullptr ? input_flags_[0] : "");
  input_flags_[0] = flags_.c_str();
  program_ = *program;
  program_.pBuildFlags = input_flags_.data();
  // Nodes before it cannot be copied, as their size is unknown; the driver takes the first of a type.
  if (original.pNext != program) program_.pNext = original.pNext;
  desc_.pNext = &program_;
}

}  // namespace zemem
