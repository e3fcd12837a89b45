// Which frame a stack is named by. Most programs allocate through a runtime, whose frames are all alike.
#pragma once

#include <algorithm>
#include <array>

#include "format/snapshot.hpp"
#include "support/text.hpp"

namespace zemem {

inline bool is_runtimes(const snapshot::Frame& frame) {
  constexpr std::array<std::string_view, 5> libraries{"libsycl", "libur_", "libumf", "libpi_",
                                                      "libomptarget"};
  const auto is_under = [&](std::string_view folder) { return frame.file.find(folder) != std::string::npos; };
  return is_under("/include/c++/") || is_under("/include/sycl/") ||
         std::ranges::any_of(libraries,
                             [&](auto name) { return file_name(frame.library).starts_with(name); });
}

// The innermost with source that is not the system's; else the innermost outside the runtimes; else 0.
inline std::size_t first_user_frame(const snapshot::Stack& stack) {
  auto own = std::ranges::find_if(stack, [](const snapshot::Frame& frame) {
    return !frame.file.empty() && !is_runtimes(frame) && !frame.library.starts_with("/usr/lib") &&
           !frame.library.starts_with("/lib");
  });
  if (own == stack.end()) own = std::ranges::find_if_not(stack, is_runtimes);
  return own == stack.end() ? 0 : own - stack.begin();
}

}  // namespace zemem
