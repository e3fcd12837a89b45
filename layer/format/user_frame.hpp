// Which frames are the user's. Most programs allocate through a runtime, whose frames are all alike.
#pragma once

#include <optional>
#include <string_view>

#include "format/snapshot.hpp"

namespace zemem {

enum class RuntimeLibrary : std::uint8_t {
  sycl,
  unified_runtime,
  umf,
  openmp,
  pytorch,
  python,
  libffi,
  cxx,
  c
};

// "Unified Runtime"
std::string_view runtime_name(RuntimeLibrary runtime);

// The runtime that a frame belongs to, also where its code was inlined into the program. None for the user's.
std::optional<RuntimeLibrary> runtime_of(const snapshot::Frame& frame);
inline bool is_runtimes(const snapshot::Frame& frame) { return runtime_of(frame).has_value(); }

// The innermost with source that is not the system's; else the innermost outside the runtimes; else 0.
std::size_t first_user_frame(const snapshot::Stack& stack);

// Whether the file is Python's own executable or library, such as python3.12 or libpython3.12.so.1.0.
bool is_python_binary(std::string_view path);

// Where a stack was too deep to record, a frame with this as its function, and nothing else, marks the cut.
inline constexpr std::string_view cut_mark = "(outer frames not recorded)";
inline bool is_cut_mark(const snapshot::Frame& frame) { return frame.function == cut_mark; }

}  // namespace zemem
