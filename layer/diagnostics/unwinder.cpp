#include "diagnostics/unwinder.hpp"

#include <unwind.h>

#include <algorithm>
#include <bit>

#include "format/user_frame.hpp"
#include "support/host_readable.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr Bytes word = sizeof(Address);
// Room for the frames that are left out, and an end to a damaged stack that leads in a circle.
constexpr std::size_t most_steps = 8 * deepest_stack;
constexpr Bytes largest_usual_stack = 8 * MiB;

bool is_plumbing(std::string_view library) {
  constexpr std::array<std::string_view, 7> prefixes{
      "libzemem_layer",         "libzemem_dispatch",   "libzemem_preload", "libze_loader",
      "libze_validation_layer", "libze_tracing_layer", "libasan"};
  return std::ranges::any_of(prefixes, [&](auto prefix) { return file_name(library).starts_with(prefix); });
}

struct Registers {
  Address rip = 0;
  Address rsp = 0;
  Address rbp = 0;
};

// Reads the stack. After a frame without unwind tables every address is a guess, and is checked first.
class StackReader {
 public:
  void start_guessing() { is_guessing_ = true; }
  bool is_guessing() const { return is_guessing_; }

  __attribute__((no_sanitize("address", "thread"))) Address read(Address address) const {
    if (is_guessing_ && (address % word != 0 || !is_host_readable(address))) return 0;
    return *static_cast<const Address*>(pointer_to(address));
  }

 private:
  bool is_guessing_ = false;
};

// Gives the caller's registers. Its rip is 0 where the stack ends.
Registers step_out(Registers frame, FrameRule rule, StackReader& stack) {
  const Bytes offset = rule.offset_words * word;
  Address cfa = 0;
  Address saved_rbp = 0;
  if (rule.kind == FrameRule::Kind::from_rsp || rule.kind == FrameRule::Kind::from_rbp) [[likely]] {
    cfa = (rule.kind == FrameRule::Kind::from_rsp ? frame.rsp : frame.rbp) + offset;
    if (rule.saved_rbp_words != 0) saved_rbp = cfa - rule.saved_rbp_words * word;
  } else if (rule.kind == FrameRule::Kind::realigned) {
    cfa = stack.read(frame.rbp - offset);
    saved_rbp = frame.rbp;
  } else if (rule.kind == FrameRule::Kind::undescribed && frame.rbp >= frame.rsp) {
    stack.start_guessing();
    cfa = frame.rbp + 2 * word;
    saved_rbp = frame.rbp;
  }
  if (cfa < word) return {};
  return {stack.read(cfa - word), cfa, saved_rbp == 0 ? frame.rbp : stack.read(saved_rbp)};
}

}  // namespace

void Unwinder::update_objects() {
  if (objects_.update()) call_sites_.clear_values();
}

void Unwinder::notice_unloads() {
  const PreloadFacts* facts = &zememPreloadFacts;
  if (facts != nullptr && facts->unloads_begun == unloads_noticed_.load(std::memory_order_acquire)) [[likely]]
    return;
  // While a dlclose is under way the two counts differ, and each stack comes here.
  const LockGuard guard(lock_);
  const std::uint64_t ended = facts == nullptr ? 0 : facts->unloads_ended.load();
  update_objects();
  unloads_noticed_.store(ended, std::memory_order_release);
}

void Unwinder::identify(LoadedObject& object) {
  ObjectFile file = object.identify();
  if (is_plumbing(object.name)) {
    object.role = ObjectRole::plumbing;
  } else if (is_interpreter_(object)) {
    object.role = is_python_binary(file.path) ? ObjectRole::interpreter : ObjectRole::embeds_interpreter;
  }
  object.file = locations_.intern(std::move(file));
}

Unwinder::CallSite Unwinder::learn(Address return_address) {
  const LockGuard guard(lock_);
  update_objects();
  // One byte back from a return address is inside the call, and so in the right function and on its line.
  const Address call = return_address - 1;
  FrameRule rule = find_frame_rule(call);
  LoadedObject* object = objects_.find(call);
  // Generated code can be replaced without a dlclose, so no rule for it may be kept.
  if (object == nullptr && rule.kind != FrameRule::Kind::undescribed) rule = {};
  if (object != nullptr && object->file == nullptr) identify(*object);
  const CodeLocation location = object == nullptr ? CodeLocation{locations_.intern(ObjectFile{}), call}
                                                  : CodeLocation{object->file, call - object->bias};
  const CallSite site{rule, static_cast<std::uint32_t>(locations_.intern(location)),
                      static_cast<std::uint32_t>(object == nullptr ? ObjectRole::ordinary : object->role)};
  call_sites_.set(return_address, std::bit_cast<std::uint64_t>(site));
  return site;
}

inline Unwinder::CallSite Unwinder::call_site(Address return_address) {
  const std::uint64_t known = call_sites_.find(return_address);
  return known != 0 ? std::bit_cast<CallSite>(known) : learn(return_address);
}

bool Unwinder::is_loaded(Address address) {
  if (call_sites_.find(address) != 0) return true;
  const LockGuard guard(lock_);
  update_objects();
  return objects_.find(address) != nullptr;
}

inline bool Unwinder::add(CallSite site, Address stack_pointer, InterpreterFrames interpreter_frames,
                          NativeTrace& trace) {
  const auto role = static_cast<ObjectRole>(site.role);
  if (role == ObjectRole::plumbing) return true;
  if (role != ObjectRole::ordinary) [[unlikely]] {
    trace.has_interpreter = true;
    if (role == ObjectRole::interpreter && interpreter_frames == InterpreterFrames::left_out) return true;
  }
  return trace.add(static_cast<LocationId>(site.location), stack_pointer);
}

__attribute__((noinline)) bool Unwinder::unwind_by_rules(NativeTrace& trace,
                                                         InterpreterFrames interpreter_frames) {
  // Asking for the frame's address makes this function keep a frame pointer.
  const auto* own_frame = static_cast<const Address*>(__builtin_frame_address(0));
  Registers frame{address_of(__builtin_return_address(0)), address_of(own_frame + 2), own_frame[0]};
  const Address lowest = frame.rsp;
  Address highest = lowest;
  StackReader stack;
  for (std::size_t steps = 0; frame.rip != 0; ++steps) {
    if (stack.is_guessing() && !is_loaded(frame.rip)) break;
    if (!stack.is_guessing()) highest = frame.rsp;
    const CallSite site = call_site(frame.rip);
    if (site.rule.kind == FrameRule::Kind::unusual && !stack.is_guessing()) return false;
    if (!add(site, frame.rsp, interpreter_frames, trace)) break;
    if (steps == most_steps) [[unlikely]] {
      trace.is_cut = true;
      break;
    }
    frame = step_out(frame, site.rule, stack);
  }
  // A coroutine library may describe how to get from its own stack to another, across unmapped memory.
  if (highest - lowest <= largest_usual_stack) trace.walked = {lowest, highest - lowest};
  return true;
}

void Unwinder::unwind_slowly(NativeTrace& trace, InterpreterFrames interpreter_frames) {
  std::vector<Registers> frames;
  frames.reserve(most_steps);
  const auto note = [](_Unwind_Context* frame, void* own) {
    auto& found = *static_cast<std::vector<Registers>*>(own);
    int was_interrupted = 0;
    const Address address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (address == 0 || found.size() == most_steps) return _URC_END_OF_STACK;
    // Under a signal frame the address is that of the instruction itself, not of the one after a call.
    found.push_back({.rip = address + (was_interrupted != 0 ? 1 : 0), .rsp = _Unwind_GetCFA(frame)});
    return _URC_NO_REASON;
  };
  {
    const LockGuard guard(lock_);
    _Unwind_Backtrace(note, &frames);
  }
  trace.clear();
  for (const Registers& frame : frames) {
    if (!add(call_site(frame.rip), frame.rsp, interpreter_frames, trace)) break;
  }
  trace.is_cut |= frames.size() == most_steps;
}

void Unwinder::unwind(NativeTrace& trace, InterpreterFrames interpreter_frames) {
  notice_unloads();
  trace.clear();
  if (!unwind_by_rules(trace, interpreter_frames)) unwind_slowly(trace, interpreter_frames);
}

}  // namespace zemem
