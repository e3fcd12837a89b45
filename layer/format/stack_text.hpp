// Frames and stacks as people read them.
#pragma once

#include <string>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem {

// Whether the frame is a remark, such as "(other callers)", and not code.
inline bool is_remark(const snapshot::Frame& frame) {
  return frame.function.starts_with('(') && frame.file.empty() && frame.library.empty();
}

// A kernel that has no line information is only a name.
inline bool is_bare_kernel(const snapshot::Frame& frame) {
  return !frame.function.empty() && !is_remark(frame) && frame.file.empty() && frame.library.empty() &&
         frame.offset.value == 0;
}

// "model.cpp:88", or "libmodel.so+0x1a2b"
std::string place_of(const snapshot::Frame& frame);

// "load_weights (model.cpp:88)", or with the library and offset where there is no line.
std::string describe(const snapshot::Frame& frame);

// The user's innermost frames on one line: "load (model.cpp:88) < main (app.cpp:19)". A call of a library
// follows, as in ", via dpnp.ones".
std::string brief_place(const snapshot::Stack& stack);

enum class Folding : std::uint8_t { none, runtime_frames };

// A line for each frame. The first is for the caller to put a label before; the others start with "from".
// Folding gives one line to each run of a framework's frames, and to a recursion. The user's innermost frame
// then comes first, with the run that it called:
//   load (model.cpp:88), via sycl::malloc_device [13 frames of SYCL]
//   from main (app.cpp:19)
// If it called a library such as dpnp, all its callers share the second line.
std::vector<std::string> stack_lines(const snapshot::Stack& stack, Folding folding);

}  // namespace zemem
