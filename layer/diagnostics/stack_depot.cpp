#include "diagnostics/stack_depot.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "format/user_frame.hpp"
#include "support/best_effort.hpp"
#include "support/own_descriptors.hpp"
#include "support/run_tally.hpp"

namespace zemem {

StackDepot::StackDepot(const Settings& settings, Log& log, StackLimits limits)
    : log_(log),
      limits_(limits),
      python_(locations_, log),
      code_(locations_,
            {.is_interpreter = [this](const LoadedObject& object) { return python_.adopt(object); },
             .on_unload = [this] { forget_addresses(); }}),
      shows_interpreter_frames_(settings.frames == FramesMode::all),
      cut_(locations_.intern(SourceLocation{std::string(cut_mark)})) {}

StackId StackDepot::capture() {
  StackId stack = StackId::none;
  best_effort([&] { stack = capture_or_throw(); });
  return stack;
}

StackId StackDepot::capture_or_throw() {
  code_.notice_unloads();
  const std::uint64_t key = unwinder_.fingerprint();
  auto path = std::bit_cast<Path>(paths_.find(key));
  if (path.kind == Path::Kind{}) [[unlikely]] {
    path = store_native_frames();
    remember(key, path);
  }
  return path.kind == Path::Kind::native ? path.stack : add_python_frames(key, path.stack);
}

// Not inlined, so that its buffer is not on the stack together with that of fingerprint().
[[gnu::noinline]] StackDepot::Path StackDepot::store_native_frames() {
  Unwinder::Buffer buffer;
  const std::span<void* const> returns = unwinder_.unwind(buffer);
  std::vector<NativeFrame> frames;
  frames.reserve(returns.size());
  for (const void* address : returns) frames.push_back({address_of(address)});
  static const Trace no_python{};
  return store(frames, no_python);
}

StackId StackDepot::capture_at_fault(Address instruction) {
  code_.notice_unloads();
  std::vector<NativeFrame> frames = unwinder_.unwind_with_stack_pointers();
  frames.erase(frames.begin(), std::ranges::find(frames, instruction, &NativeFrame::return_address));
  if (frames.empty()) frames.push_back({instruction});
  // Every other frame has the address that follows its instruction.
  ++frames.front().return_address;
  const auto python = std::make_unique<Trace>();
  const Path native = store(frames, *python);
  if (native.kind == Path::Kind::native) return native.stack;
  python_.read(*python);
  return store(frames, *python).stack;
}

StackId StackDepot::store_named(std::span<const SourceLocation> frames) {
  std::vector<LocationId> ids;
  ids.reserve(frames.size());
  for (const SourceLocation& frame : frames) ids.push_back(locations_.intern(frame));
  return intern(ids);
}

// Not inlined, so that other programs' threads need no stack for it.
__attribute__((noinline)) StackId StackDepot::add_python_frames(std::uint64_t key, StackId native_stack) {
  Trace python;
  python_.read(python);
  if (python.size == 0) return native_stack;
  key = mix_hash(key, python.is_cut ? 1 : 0);
  for (const LocationId frame : std::span(python.locations).first(python.size))
    key = mix_hash(key, static_cast<std::uint64_t>(frame));
  if (const std::uint64_t known = paths_.find(key)) return std::bit_cast<Path>(known).stack;
  const Path path = store(unwinder_.unwind_with_stack_pointers(), python);
  remember(key, path);
  return path.stack;
}

// Puts the Python frames among the native ones, by their places on the C stack.
StackDepot::Path StackDepot::store(std::span<const NativeFrame> frames, const Trace& python) {
  const std::vector<CallSite> sites = code_.look_up(frames);
  // Python's frames say more than the interpreter's. Those also change as it specialises a function, and
  // would split one call site into several.
  const bool hides_interpreter = python.size != 0 && !shows_interpreter_frames_;
  Path::Kind kind = Path::Kind::native;
  std::vector<LocationId> merged;
  merged.reserve(frames.size() + python.size + 2);
  std::size_t natives = 0;
  std::size_t pythons = 0;
  const auto add_python_frames_below = [&](Address limit) {
    while (pythons < python.size && python.stack_addresses[pythons] <= limit)
      merged.push_back(python.locations[pythons++]);
  };
  for (std::size_t depth = 0; depth < frames.size(); ++depth) {
    const ObjectRole role = sites[depth].role;
    if (role == ObjectRole::interpreter || role == ObjectRole::embeds_interpreter)
      kind = Path::Kind::through_interpreter;
    if (role == ObjectRole::plumbing || (role == ObjectRole::interpreter && hides_interpreter)) continue;
    if (++natives > deepest_stack) continue;
    add_python_frames_below(frames[depth].stack_pointer);
    if (python.is_cut && pythons == python.size) break;
    merged.push_back(sites[depth].location);
  }
  // Python frames beyond the last native one are still worth having. Native ones may be missing among them.
  if (natives <= deepest_stack && !frames.empty()) add_python_frames_below(frames.back().stack_pointer);
  const bool is_cut = natives > deepest_stack || frames.size() == most_unwound_frames;
  if (is_cut) merged.push_back(cut_);
  add_python_frames_below(~Address{0});
  if (python.is_cut && !merged.empty() && merged.back() != cut_) merged.push_back(cut_);
  return {intern(merged), kind};
}

void StackDepot::remember(std::uint64_t key, Path path) {
  const LockGuard guard(lock_);
  if (paths_.key_count() < 2 * limits_.whole) paths_.set(key, std::bit_cast<std::uint64_t>(path));
}

void StackDepot::forget_addresses() {
  unwinder_.forget_addresses();
  const LockGuard guard(lock_);
  paths_.clear_values();
}

StackId StackDepot::intern(std::span<const LocationId> frames) {
  if (frames.empty()) return StackId::none;
  if (const StackId whole = find_or_add(frames, limits_.whole); whole != StackId::none) return whole;
  std::vector<LocationId> distinct;
  for (const LocationId frame : frames) {
    if (std::ranges::find(distinct, frame) == distinct.end()) distinct.push_back(frame);
  }
  const StackId folded = find_or_add(distinct, limits_.all);
  if (folded == StackId::none && !has_told_of_limit_.exchange(true)) {
    log_.write(LogLevel::warn,
               "{} different stacks are stored, which is the most. Findings from further places have no "
               "stack, so suppressions that name a frame do not match them",
               limits_.all);
    run_with_own_descriptors([] {
      add_remark_to_run("A process had too many different stacks, so its later findings have none.");
    });
  }
  return folded;
}

// None if it is new and there are `limit` stacks already.
StackId StackDepot::find_or_add(std::span<const LocationId> frames, std::size_t limit) {
  std::uint64_t hash = mix_hash(0, frames.size());
  for (const LocationId frame : frames) hash = mix_hash(hash, static_cast<std::uint64_t>(frame));
  const LockGuard guard(lock_);
  if (const std::uint64_t known = by_locations_.find(hash)) return static_cast<StackId>(known);
  if (stacks_.size() >= limit) return StackId::none;
  stacks_.emplace_back(frames.begin(), frames.end());
  by_locations_.set(hash, stacks_.size());
  return static_cast<StackId>(stacks_.size());
}

StackId StackDepot::duplicate(StackId stack) {
  const LockGuard guard(lock_);
  if (stacks_.size() >= limits_.whole) return stack;
  stacks_.push_back(stacks_.at(static_cast<std::size_t>(stack) - 1));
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
