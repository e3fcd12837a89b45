#include "diagnostics/kernel_symbolizer.hpp"

#include <algorithm>

#include "format/kernel_name.hpp"
#include "format/user_frame.hpp"
#include "support/own_descriptors.hpp"
#include "support/preload_facts.hpp"

namespace zemem {

const snapshot::Stack& KernelSymbolizer::look_up(const guards::KernelFrame& frame) {
  const std::string_view bytes(reinterpret_cast<const char*>(frame.image.data()), frame.image.size());
  const Object object{frame.path, std::hash<std::string_view>()(bytes)};
  const Instruction instruction{object, frame.section, frame.offset};
  if (!resolved_.contains(instruction)) {
    if (is_loader_gone()) return resolved_[instruction];  // stays without a name
    run_with_own_descriptors([&] {
      DebugInfo& info = frame.image.empty() ? objects_.try_emplace(object, object.first).first->second
                                            : objects_.try_emplace(object, frame.image).first->second;
      resolved_[instruction] = info.frames_at(info.start_of_section(frame.section) + frame.offset);
    });
  }
  return resolved_.at(instruction);
}

std::vector<SourceLocation> KernelSymbolizer::resolve(std::string_view kernel,
                                                      std::span<const guards::KernelFrame> frames) {
  snapshot::Stack stack;
  {
    const LockGuard guard(lock_);
    for (const guards::KernelFrame& frame : frames)
      std::ranges::copy(look_up(frame), std::back_inserter(stack));
  }
  // The engine's own loops over work items, and its built-in functions.
  std::erase_if(stack, [](const snapshot::Frame& frame) { return frame.file.empty(); });
  // Outside the author's kernel there are only the wrappers of SYCL and of PoCL, which claim the author's
  // lines.
  const auto is_wrapper = [&](const snapshot::Frame& frame, const snapshot::Frame& called) {
    if (is_runtimes(frame) || frame.function.starts_with("typeinfo name for ")) return true;
    return frame.function.starts_with("_pocl_kernel_") &&
           (kernel.starts_with("_ZTS") || frame.function.ends_with("_workgroup") ||
            called.function == kernel);
  };
  while (stack.size() > 1 && is_wrapper(stack.back(), stack[stack.size() - 2])) stack.pop_back();

  const std::string name = whole_kernel_name(kernel);
  if (stack.empty()) return {{name}};
  if (!is_runtimes(stack.back())) stack.back().function = name;
  std::vector<SourceLocation> locations;
  for (const snapshot::Frame& frame : stack) locations.push_back({frame.function, frame.file, frame.line});
  return locations;
}

}  // namespace zemem
