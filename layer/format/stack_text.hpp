// Frames and stacks as people read them.
#pragma once

#include <string>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem {

// Whether the frame is no code but a remark in its stack, such as "(other callers)".
inline bool is_remark(const snapshot::Frame& frame) {
  return frame.function.starts_with('(') && frame.file.empty() && frame.library.empty();
}

// "load_weights (model.cpp:88)", or with the library and offset where there is no line.
std::string describe(const snapshot::Frame& frame);

// The user's innermost frames on one line: "load (model.cpp:88) < main (app.cpp:19)".
std::string brief_place(const snapshot::Stack& stack);

enum class Folding : std::uint8_t { none, runtime_frames };

// A line for each frame. The first is for the caller to put a label before; the others start with "from".
// Folding gives one line to each run of a runtime's frames, and to a recursion. The user's frames then come
// first, and the run that they called comes last:
//   load (model.cpp:88)
//   from main (app.cpp:19)
//   via sycl::malloc_device [13 frames of SYCL, Unified Runtime and UMF]
std::vector<std::string> stack_lines(const snapshot::Stack& stack, Folding folding);

}  // namespace zemem
