// Which frames are the user's. Most programs allocate through a framework, whose frames are all alike.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "format/snapshot.hpp"
#include "frameworks/framework.hpp"

namespace zemem {

struct FrameOwner {
  const Framework* framework = nullptr;  // null for the user's own code
  std::string_view name;   // the framework's, or a package's or file's; may point into the frame
  bool is_folded = false;  // false for a framework's frame if the user is that framework's developer

  bool belongs_to(const Framework& one) const {
    return framework == &one || (framework != nullptr && framework->part_of == &one);
  }
};

// Decides from this frame alone. It also recognises a framework's code that was inlined into the program.
FrameOwner owner_of(const snapshot::Frame& frame);
inline bool is_runtimes(const snapshot::Frame& frame) { return owner_of(frame).is_folded; }

// Returns an owner for each frame. Unlike owner_of(), this can see which libraries are stripped, which frames
// only start a test runner, and whether a framework is called from its own repository.
std::vector<FrameOwner> owners_of(const snapshot::Stack& stack);

// The folded frames between Level Zero and the user's innermost frame: what the user called.
std::span<const FrameOwner> called_by_user(std::span<const FrameOwner> owners);

// The index of the innermost frame whose source is not a system file. Failing that, the innermost frame that
// is not folded, or else 0.
std::size_t first_user_frame(const snapshot::Stack& stack, std::span<const FrameOwner> owners);

// "dpnp/linalg/norm.py" for a file of an installed Python package. Empty for any other.
std::string_view path_in_packages(std::string_view path);

// Whether the file is Python's own executable or library, such as python3.12 or libpython3.12.so.1.0.
bool is_python_binary(std::string_view path);
bool is_python_code(const snapshot::Frame& frame);

// Where a stack was too deep to record, a frame with this as its function, and nothing else, marks the cut.
inline constexpr std::string_view cut_mark = "(outer frames not recorded)";
inline bool is_cut_mark(const snapshot::Frame& frame) { return frame.function == cut_mark; }

}  // namespace zemem
