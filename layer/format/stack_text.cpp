#include "format/stack_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "format/call_name.hpp"
#include "format/function_name.hpp"
#include "format/kernel_name.hpp"
#include "frameworks/table.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

using Owners = std::span<const FrameOwner>;

constexpr std::size_t most_frames_in_chain = 3;

// "13 frames of dpnp and SYCL", outermost first.
std::string count_by_owner(Owners run) {
  std::vector<std::string> names;
  const auto add_names = [&](auto is_worth_naming) {
    for (auto owner = run.rbegin(); owner != run.rend(); ++owner) {
      const std::string name = printable(owner->name);
      if (is_worth_naming(*owner->framework) && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  };
  add_names([](const Framework& one) { return one.kind != Framework::Kind::support; });
  if (names.empty())
    add_names([](const Framework& one) {
      return &one != &frameworks::c_library && &one != &frameworks::cxx_library;
    });
  if (names.empty()) add_names([](const Framework&) { return true; });
  std::string text = counted(run.size(), "frame") + " of ";
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (index != 0) text += index + 1 == names.size() ? " and " : ", ";
    text += names[index];
  }
  return text;
}

// "dpnp.ones [14 frames of dpnp and SYCL]"
std::string describe_call(const snapshot::Stack& stack, Owners owners) {
  const Owners called = called_by_user(owners);
  const std::string name = printable(users_call(stack, owners));
  return fmt::format("{} [{}]", name.empty() ? describe(stack[called.size() - 1]) : name,
                     count_by_owner(called));
}

// The frames that are not folded, from this depth outwards.
std::vector<std::string> shown_frames(const snapshot::Stack& stack, Owners owners, std::size_t depth) {
  std::vector<std::string> frames;
  for (; depth < stack.size(); ++depth) {
    if (!owners[depth].is_folded) frames.push_back(describe(stack[depth]));
  }
  return frames;
}

// "step (train.py:7) < fit (train.py:30) < main (train.py:41) [and 2 more frames]"
std::string callers_in_one_line(std::vector<std::string> frames) {
  const std::size_t more = frames.size() - std::min(frames.size(), most_frames_in_chain);
  frames.resize(frames.size() - more);
  return fmt::format("from {}{}", fmt::join(frames, " < "),
                     more == 0 ? "" : " [and " + counted(more, "more frame") + ']');
}

// A line for each frame from this depth outwards, but one for each folded run and for each recursion.
std::vector<std::string> folded_lines(const snapshot::Stack& stack, Owners owners, std::size_t depth) {
  std::vector<std::string> lines;
  while (depth < stack.size()) {
    const Owners run = called_by_user(owners.subspan(depth));
    // The frames that call the user's outermost one are a test runner or the start of a thread, and are left
    // out.
    if (depth + run.size() == stack.size()) break;
    const std::string line = describe(stack[depth]);
    std::size_t count = std::max<std::size_t>(run.size(), 1);
    while (run.empty() && depth + count < stack.size() && describe(stack[depth + count]) == line) ++count;
    lines.push_back(count == 1    ? line
                    : run.empty() ? fmt::format("{} [{} frames]", line, count)
                                  : fmt::format("[{}]", count_by_owner(run)));
    depth += count;
  }
  return lines;
}

}  // namespace

std::string place_of(const snapshot::Frame& frame) {
  if (frame.file.empty())
    return fmt::format("{}+{:#x}", printable(file_name(frame.library)), frame.offset.value);
  // A compiler gives line 0 to code that it has merged from several lines.
  const std::string file = printable(file_name(frame.file));
  return frame.line == 0 ? file : fmt::format("{}:{}", file, frame.line);
}

std::string describe(const snapshot::Frame& frame) {
  if (is_remark(frame)) return printable(frame.function);
  if (is_bare_kernel(frame)) return printable(brief_kernel_name(frame.function));
  if (frame.function.empty()) return place_of(frame);
  return fmt::format("{} ({})", printable(short_function_name(frame.function)), place_of(frame));
}

std::string brief_place(const snapshot::Stack& stack) {
  if (stack.empty()) return "an unknown place";
  const std::vector<FrameOwner> owners = owners_of(stack);
  const std::size_t first = first_user_frame(stack, owners);
  // Callers tell apart the places that share one wrapper around the allocation.
  std::vector<std::string> frames = shown_frames(stack, owners, first + 1);
  frames.insert(frames.begin(), describe(stack[first]));
  frames.resize(std::min(frames.size(), most_frames_in_chain));
  return fmt::format("{}{}", fmt::join(frames, " < "),
                     calls_library(owners) ? ", via " + printable(users_call(stack, owners)) : "");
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
  // The finding's message already has the kernel's name. Leaving this frame out puts the user's launch first.
  if (stack.size() == 1 && is_bare_kernel(stack[0])) return {};

  const std::vector<FrameOwner> owners = owners_of(stack);
  const std::size_t called = called_by_user(owners).size();
  const bool has_user_frame = called < stack.size() && !is_cut_mark(stack[called]);
  if (called != 0 && !has_user_frame) add(describe_call(stack, owners));
  if (has_user_frame && calls_library(owners)) {
    add(describe(stack[called]));
    if (auto callers = shown_frames(stack, owners, called + 1); !callers.empty())
      lines.push_back(callers_in_one_line(std::move(callers)));
  } else {
    std::ranges::for_each(folded_lines(stack, owners, called), add);
  }
  if (called != 0 && has_user_frame) lines.front() += ", via " + describe_call(stack, owners);
  return lines;
}

}  // namespace zemem
