#include "diagnostics/stack_depot.hpp"

#include "format/user_frame.hpp"
#include "support/best_effort.hpp"

namespace zemem {

StackDepot::StackDepot(const Settings& settings, Log& log)
    : python_(locations_, log),
      interpreter_frames_(settings.frames == FramesMode::all ? InterpreterFrames::kept
                                                             : InterpreterFrames::left_out),
      cut_(locations_.intern(SourceLocation{std::string(cut_mark)})) {}

StackId StackDepot::capture() {
  StackId stack = StackId::none;
  best_effort([&] {
    NativeTrace native;
    unwinder_.unwind(native, interpreter_frames_);
    stack = native.has_interpreter ? intern_with_python(native) : intern(native);
  });
  return stack;
}

// Not inlined, so that other programs' threads need no stack for it.
__attribute__((noinline)) StackId StackDepot::intern_with_python(NativeTrace& native) {
  Trace python;
  python_.read(native.walked, python);
  if (python.size == 0) {
    if (interpreter_frames_ == InterpreterFrames::left_out) unwinder_.unwind(native, InterpreterFrames::kept);
    return intern(native);
  }
  mark_cut(native);
  mark_cut(python);
  std::array<LocationId, 2 * Trace::capacity> merged;
  std::size_t natives = 0;
  std::size_t pythons = 0;
  for (LocationId& frame : std::span(merged).first(native.size + python.size)) {
    const bool is_python =
        natives == native.size ||
        (pythons < python.size && python.stack_addresses[pythons] < native.stack_addresses[natives]);
    frame = is_python ? python.locations[pythons++] : native.locations[natives++];
  }
  return intern(std::span(merged).first(native.size + python.size));
}

void StackDepot::mark_cut(Trace& trace) const {
  if (!trace.is_cut) return;
  trace.locations[trace.size] = cut_;
  trace.stack_addresses[trace.size] = trace.size == 0 ? 0 : trace.stack_addresses[trace.size - 1];
  ++trace.size;
}

StackId StackDepot::intern(Trace& trace) {
  mark_cut(trace);
  return intern(std::span(trace.locations).first(trace.size));
}

StackId StackDepot::intern(std::span<const LocationId> frames) {
  if (frames.empty()) return StackId::none;
  std::uint64_t hash = mix_hash(0, frames.size());
  for (const LocationId frame : frames) hash = mix_hash(hash, static_cast<std::uint64_t>(frame));
  if (const std::uint64_t known = by_hash_.find(hash)) return static_cast<StackId>(known);

  const LockGuard guard(lock_);
  if (const std::uint64_t known = by_hash_.find(hash)) return static_cast<StackId>(known);
  if (stacks_.size() == most_stacks) return StackId::none;
  stacks_.emplace_back(frames.begin(), frames.end());
  by_hash_.set(hash, stacks_.size());
  return static_cast<StackId>(stacks_.size());
}

std::vector<const Location*> StackDepot::locations(StackId stack) {
  if (stack == StackId::none) return {};
  std::span<const LocationId> frames;
  {
    const LockGuard guard(lock_);
    frames = stacks_.at(static_cast<std::size_t>(stack) - 1);
  }
  std::vector<const Location*> found;
  found.reserve(frames.size());
  for (const LocationId frame : frames) found.push_back(&locations_.at(frame));
  return found;
}

}  // namespace zemem
