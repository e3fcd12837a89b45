#include "simulator/refusals.hpp"

#include <atomic>
#include <utility>

#include "simulator/callers.hpp"
#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

constexpr std::array needs{
    "native code, and the simulator runs only SPIR-V. Add spir64 to the program's targets, as in "
    "-fsycl-targets=spir64.",
    "images or samplers in kernels, and the simulator only copies to and from plain images. Pass the pixels "
    "in a buffer, or run this part on a GPU.",
    "a root group, whose work groups all run at once, and the simulator runs them in turn. Launch no more "
    "groups than zeKernelSuggestMaxCooperativeGroupCount or SYCL's max_num_work_groups gives, which is 1."};

std::atomic<int> threads_without_fallback{0};
thread_local bool awaits_fallback = false;

// SYCL and OpenMP pick one image for a device and fail if it does not load. A library above them may try
// again.
bool caller_gives_up() {
  const Unlocked unlocked;  // this takes the dynamic linker's lock
  const std::vector<std::string> files = calling_files();
  const auto is_of_kind = [](Framework::Kind kind) {
    return [kind](const std::string& file) {
      const Framework* framework = framework_of_file(file);
      return framework != nullptr && framework->kind == kind;
    };
  };
  const auto caller = std::ranges::find_if_not(files, is_of_kind(Framework::Kind::runtime));
  return caller != files.begin() && (caller == files.end() || !builds_opencl_c(*caller));
}

__attribute__((destructor)) void explain_at_exit() {
  if (threads_without_fallback > 0) explain_refusal(Lack::native_code, "a module");
}

}  // namespace

void explain_refusal(Lack lack, std::string_view refused) {
  static std::array<std::atomic<bool>, needs.size()> was_said{};
  const auto index = static_cast<std::size_t>(lack);
  if (!was_said.at(index).exchange(true))
    say(std::string(refused) + " was refused: the program needs " + needs.at(index));
}

void explain_native_binary() {
  if (caller_gives_up()) {
    explain_refusal(Lack::native_code, "a module");
  } else if (!std::exchange(awaits_fallback, true)) {
    ++threads_without_fallback;
  }
}

void note_module_made() {
  if (std::exchange(awaits_fallback, false)) --threads_without_fallback;
}

}  // namespace zemem::sim
