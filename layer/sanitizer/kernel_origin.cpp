#include "sanitizer/kernel_origin.hpp"

#include "diagnostics/remedies.hpp"
#include "format/block_purpose.hpp"
#include "format/function_name.hpp"
#include "format/kernel_name.hpp"
#include "frameworks/table.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

const Framework* author_of(std::string_view kernel, const snapshot::Stack& launch) {
  if (const Framework* author = author_of_kernel(whole_kernel_name(kernel))) return author;
  const std::vector<FrameOwner> owners = owners_of(launch);
  for (const FrameOwner& owner : called_by_user(owners)) {
    if (owner.framework->kind == Framework::Kind::library && !owner.framework->runs_users_kernels)
      return owner.framework;
  }
  return nullptr;
}

// The runtime that launched the kernel later than the program submitted it, or null.
const Framework* late_launcher(const snapshot::Stack& launch) {
  const std::vector<FrameOwner> owners = owners_of(launch);
  const auto* found = std::ranges::find_if(frameworks::all, [&](const Framework* framework) {
    return has_call(launch, owners, *framework, framework->late_launch_calls);
  });
  return found == frameworks::all.end() ? nullptr : *found;
}

}  // namespace

std::vector<SourceLocation> kernel_stack(const guards::Fault& fault) {
  snapshot::Stack stack;
  for (const guards::KernelFrame& frame : fault.frames) {
    if (!frame.file.empty())
      stack.push_back(
          {symbols_name(std::string(frame.function).c_str()), std::string(frame.file), frame.line});
  }
  // Outside the author's kernel there are only SYCL's wrappers, of which the outermost claims the author's
  // line.
  const auto is_wrapper = [](const snapshot::Frame& frame) {
    return is_runtimes(frame) || frame.function.starts_with("typeinfo name for ");
  };
  while (stack.size() > 1 && is_wrapper(stack.back())) stack.pop_back();

  const std::string name = whole_kernel_name(fault.kernel);
  if (stack.empty()) return {{name}};
  if (!is_runtimes(stack.back())) stack.back().function = name;
  std::vector<SourceLocation> locations;
  locations.reserve(stack.size());
  for (const snapshot::Frame& frame : stack) locations.push_back({frame.function, frame.file, frame.line});
  return locations;
}

KernelOrigin::KernelOrigin(const guards::Fault& fault, snapshot::Stack launched_at)
    : kernel(fault.kernel), launch(std::move(launched_at)), author(author_of(kernel, launch)) {}

std::string KernelOrigin::subject() const {
  return fmt::format("{}kernel {}", author != nullptr ? fmt::format("{}'s ", author->name) : "",
                     printable(readable_kernel_name(kernel)));
}

bool KernelOrigin::is_written_for_hardware() const {
  const auto says_so = [](const Framework* one) { return one != nullptr && one->has_kernels_for_hardware; };
  const std::vector<FrameOwner> owners = owners_of(launch);
  return says_so(author) || std::ranges::any_of(called_by_user(owners), says_so, &FrameOwner::framework);
}

bool KernelOrigin::complete(Explanation& explanation, std::optional<Mistake> mistake) const {
  explanation.other_label = "launched at";
  explanation.is_advice_final = true;
  if (const Framework* runtime = late_launcher(launch)) {
    explanation.details.push_back(
        fmt::format("{} held the kernel back, so it was submitted before the launch below.", runtime->name));
  }
  const auto remedy = mistake ? remedy_for(*mistake, launch) : std::nullopt;
  if (remedy) explanation.advice = *remedy;
  return remedy.has_value();
}

}  // namespace zemem
