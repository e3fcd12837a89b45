#include "format/stack_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "format/function_name.hpp"
#include "format/user_frame.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

using Frames = std::span<const snapshot::Frame>;

// "13 frames of SYCL, Unified Runtime and UMF", outermost first.
std::string count_by_runtime(Frames run) {
  std::vector<RuntimeLibrary> runtimes;
  for (auto frame = run.rbegin(); frame != run.rend(); ++frame) {
    const auto runtime = runtime_of(*frame);
    if (runtime && std::ranges::find(runtimes, *runtime) == runtimes.end()) runtimes.push_back(*runtime);
  }
  // Every runtime has frames of the C and C++ libraries among its own.
  const auto is_standard = [](RuntimeLibrary one) {
    return one == RuntimeLibrary::c || one == RuntimeLibrary::cxx;
  };
  if (!std::ranges::all_of(runtimes, is_standard)) std::erase_if(runtimes, is_standard);
  std::string text = counted(run.size(), "frame") + " of ";
  for (std::size_t index = 0; index < runtimes.size(); ++index) {
    if (index != 0) text += index + 1 == runtimes.size() ? " and " : ", ";
    text += runtime_name(runtimes[index]);
  }
  return text;
}

// Names the run by the function that the user's code called.
std::string describe_entry(Frames run) {
  const std::string entry = printable(short_function_name(run.back().function));
  return fmt::format("{}{}[{}]", entry, entry.empty() ? "" : " ", count_by_runtime(run));
}

template <typename Test>
Frames take_while(Frames& frames, Test test) {
  const Frames run(frames.begin(), std::ranges::find_if_not(frames, test));
  frames = frames.subspan(run.size());
  return run;
}

// Takes the frames of one line off the front.
std::string take_folded_line(Frames& frames) {
  if (const Frames run = take_while(frames, is_runtimes); !run.empty())
    return run.size() == 1 ? describe(run[0]) : fmt::format("[{}]", count_by_runtime(run));
  const std::string line = describe(frames[0]);
  const std::size_t repeats =
      take_while(frames, [&](const snapshot::Frame& frame) { return describe(frame) == line; }).size();
  return repeats == 1 ? line : fmt::format("{} [{} frames]", line, repeats);
}

}  // namespace

std::string describe(const snapshot::Frame& frame) {
  // A kernel that has no line information is only a name.
  const bool is_only_a_name = frame.file.empty() && frame.library.empty() && frame.offset.value == 0;
  if (is_remark(frame) || (is_only_a_name && !frame.function.empty())) return printable(frame.function);
  const std::string where =
      frame.file.empty() ? fmt::format("{}+{:#x}", printable(file_name(frame.library)), frame.offset.value)
                         : fmt::format("{}:{}", printable(file_name(frame.file)), frame.line);
  return frame.function.empty()
             ? where
             : fmt::format("{} ({})", printable(short_function_name(frame.function)), where);
}

std::string brief_place(const snapshot::Stack& stack) {
  if (stack.empty()) return "an unknown place";
  // Callers tell apart the places that share one wrapper around the allocation.
  constexpr std::size_t most_frames = 3;
  const std::size_t first = first_user_frame(stack);
  std::vector<std::string> frames{describe(stack[first])};
  for (std::size_t depth = first + 1; depth < stack.size() && frames.size() < most_frames; ++depth) {
    if (!is_runtimes(stack[depth])) frames.push_back(describe(stack[depth]));
  }
  return fmt::to_string(fmt::join(frames, " < "));
}

std::vector<std::string> stack_lines(const snapshot::Stack& stack, Folding folding) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& line) {
    lines.push_back(lines.empty() || line == cut_mark ? line : "from " + line);
  };
  if (folding == Folding::none) {
    for (const snapshot::Frame& frame : stack) add(describe(frame));
    return lines;
  }
  Frames rest = stack;
  const Frames called = take_while(rest, is_runtimes);
  const bool has_user_frame = !rest.empty() && !is_cut_mark(rest[0]);
  if (!called.empty() && !has_user_frame) add(describe_entry(called));
  while (!rest.empty()) add(take_folded_line(rest));
  if (!called.empty() && has_user_frame) lines.push_back("via " + describe_entry(called));
  return lines;
}

}  // namespace zemem
