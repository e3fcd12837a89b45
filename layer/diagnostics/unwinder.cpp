#include "diagnostics/unwinder.hpp"

#include <unwind.h>

#include <algorithm>
#include <bit>

#include "support/host_readable.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

constexpr Bytes word = sizeof(Address);
// Room for the frames that are left out, and an end to a damaged stack that leads in a circle.
constexpr std::size_t most_steps = deepest_stack + 96;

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

Unwinder::CallSite Unwinder::learn(Address return_address) {
  const LockGuard guard(lock_);
  update_objects();
  // One byte back from a return address is inside the call, and so in the right function and on its line.
  const Address call = return_address - 1;
  CallSite site{find_frame_rule(call), LocationId::none};
  if (LoadedObject* object = objects_.find(call); object == nullptr) {
    site.location = locations_.intern(CodeLocation{locations_.intern(ObjectFile{}), call});
    // Generated code can be replaced without a dlclose, so no rule for it may be kept.
    if (site.rule.kind != FrameRule::Kind::undescribed) site.rule = {};
  } else if (!is_plumbing(object->name)) {
    if (object->file == nullptr) object->file = locations_.intern(object->identify());
    site.location = locations_.intern(CodeLocation{object->file, call - object->bias});
  }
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

__attribute__((noinline)) bool Unwinder::unwind_by_rules(Trace& trace) {
  // Asking for the frame's address makes this function keep a frame pointer.
  const auto* own_frame = static_cast<const Address*>(__builtin_frame_address(0));
  Registers frame{address_of(__builtin_return_address(0)), address_of(own_frame + 2), own_frame[0]};
  StackReader stack;
  for (std::size_t steps = 0; frame.rip != 0 && steps < most_steps; ++steps) {
    if (stack.is_guessing() && !is_loaded(frame.rip)) break;
    const CallSite site = call_site(frame.rip);
    if (site.rule.kind == FrameRule::Kind::unusual) return stack.is_guessing();
    if (site.location != LocationId::none && !trace.add(site.location)) break;
    frame = step_out(frame, site.rule, stack);
  }
  return true;
}

void Unwinder::unwind_slowly(Trace& trace) {
  struct Returns {
    std::array<Address, most_steps> addresses;
    std::size_t size = 0;
  } returns;
  const auto note = [](_Unwind_Context* frame, void* own) {
    Returns& found = *static_cast<Returns*>(own);
    int was_interrupted = 0;
    const Address address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (address == 0 || found.size == most_steps) return _URC_END_OF_STACK;
    // Under a signal frame the address is that of the instruction itself, not of the one after a call.
    found.addresses[found.size++] = address + (was_interrupted != 0 ? 1 : 0);
    return _URC_NO_REASON;
  };
  {
    const LockGuard guard(lock_);
    _Unwind_Backtrace(note, &returns);
  }
  trace.size = 0;
  for (const Address address : std::span(returns.addresses).first(returns.size)) {
    const LocationId location = call_site(address).location;
    if (location != LocationId::none && !trace.add(location)) break;
  }
}

void Unwinder::unwind(Trace& trace) {
  notice_unloads();
  if (!unwind_by_rules(trace)) unwind_slowly(trace);
}

}  // namespace zemem
