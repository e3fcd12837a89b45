#include "simulator/faults/watch.hpp"

#include <pthread.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "simulator/faults/instruction.hpp"
#include "simulator/faults/running_kernel.hpp"
#include "simulator/faults/signal_chain.hpp"
#include "simulator/signals.hpp"
#include "simulator/state.hpp"
#include "support/host_readable.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

using namespace std::chrono_literals;
using Touch = InterruptedThread::Touch;

// A step takes two signals and two changes of protection, which a million work items cannot each have.
constexpr std::uint64_t most_steps = 64;
constexpr std::size_t most_sampled_addresses = 1024;
// A kernel that goes on for longer than this after a fault may never end, so its report does not wait.
constexpr auto longest_delay_of_report = 1s;
// A skipped load can keep a kernel in a loop. After this long the fault ends the process, as without guards.
constexpr auto longest_skipping = 30s;

// 0 if it cannot be read.
Address word_at(Address address) {
  const bool is_readable = address % sizeof(Address) == 0 && is_host_readable(address);
  return is_readable ? *static_cast<const Address*>(pointer_to(address)) : 0;
}

// A debugger takes the signal that ends a single step for its own.
bool is_debugged() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("TracerPid:"))
      return trimmed(std::string_view(line).substr(line.find(':') + 1)) != "0";
  }
  return false;
}

class Watch {
 public:
  explicit Watch(guards::Observer& chosen, guards::KernelChecks wanted) : observer(chosen), checks(wanted) {}

  void add(const std::shared_ptr<RunningKernel>& kernel) {
    const std::lock_guard hold(lock_);
    running_.push_back(kernel);
    code_.reset();
  }

  void remove(const std::shared_ptr<RunningKernel>& kernel) {
    const std::lock_guard hold(lock_);
    std::erase(running_, kernel);
    code_.reset();
  }

  void rearm() {
    for (const int number : {SIGSEGV, SIGBUS}) handle_first(number, on_signal);
    const std::lock_guard hold(lock_);
    for (const Range& pages : left_open_) protection_.close(pages);
    left_open_.clear();
    fault_counts_.clear();
  }

  // The other threads do not exist in a forked child, and one of them may have held the lock.
  void restart_in_child() {
    new (&lock_) std::mutex;
    running_.clear();
    code_.reset();
  }

  static bool on_signal(int number, const siginfo_t& signal, void* context);

  guards::Observer& observer;
  const guards::KernelChecks checks;

 private:
  struct Step {
    std::vector<Range> pages;  // a gather can need several
    bool was_trap_blocked = false;
  };

  bool on_fault(InterruptedThread& thread, const Touch& touch);
  bool on_host_fault(InterruptedThread& thread, const Touch& touch);
  bool end_step(InterruptedThread& thread);
  // These need the lock.
  const KernelCodeRange* code_at(Address address);
  CodePath path_in_kernel(const InterruptedThread& thread);
  std::shared_ptr<RunningKernel> kernel_on(const CodePath& path, const Touch& touch);
  bool note(const std::shared_ptr<RunningKernel>& kernel, const CodePath& path, const Touch& touch);
  void let_through(InterruptedThread& thread, Address address, std::uint64_t count);

  Protection& protection_ = state().heap.protection();
  // A thread may fault while it holds the simulator's lock, so the handler has one of its own.
  std::mutex lock_;
  std::vector<std::shared_ptr<RunningKernel>> running_;
  std::optional<std::vector<KernelCodeRange>> code_;  // of those; looked for at the first fault
  std::map<CodePath, std::uint64_t> fault_counts_;
  std::map<pthread_t, Step> steps_;
  std::vector<Range> left_open_;
};

// Never destroyed.
std::atomic<Watch*> the_watch{nullptr};

bool Watch::on_signal(int number, const siginfo_t& signal, void* context) {
  InterruptedThread thread(context);
  Watch* watch = the_watch;
  try {
    if (number == SIGTRAP) return signal.si_code == TRAP_TRACE && watch->end_step(thread);
    const auto touch = thread.touch(signal);
    if (!touch) return false;
    Protection& protection = state().heap.protection();
    const bool writes_to_arena =
        touch->access == guards::Access::write && protection.is_in_arena(touch->address.value_or(0));
    if (writes_to_arena && protection.may_have_met_frozen_pages()) return true;
    return watch != nullptr && watch->on_fault(thread, *touch);
  } catch (const std::exception&) {
    return false;
  }
}

const KernelCodeRange* Watch::code_at(Address address) {
  if (!code_) {
    std::vector<std::string> names;
    for (const auto& kernel : running_) names.push_back(kernel->code->signature.name);
    code_ = find_kernel_code(names);
  }
  const auto found =
      std::ranges::find_if(*code_, [&](const auto& code) { return code.addresses.contains(address); });
  return found == code_->end() ? nullptr : &*found;
}

// Empty if the thread is not running a kernel. A return address is given as that of its call's last byte.
CodePath Watch::path_in_kernel(const InterruptedThread& thread) {
  if (running_.empty()) return {};
  CodePath path;
  if (code_at(thread.instruction()) != nullptr) path.push_back(thread.instruction());
  // A kernel calls memcpy and the engine's own functions, which keep little on the stack.
  constexpr Bytes largest_library_frame = 512;
  for (Bytes offset = 0; path.empty() && offset < largest_library_frame; offset += sizeof(Address)) {
    const Address call = word_at(thread.stack_pointer() + offset) - 1;
    if (code_at(call) != nullptr) path.push_back(call);
  }
  // Without optimisation a kernel has real calls. It has no frame pointers or unwind tables, so its stack is
  // searched for return addresses, up to the kernel's own function.
  constexpr std::size_t deepest_path = 32;
  constexpr Bytes largest_kernel_stack = 16 * KiB;
  const auto is_complete = [&] {
    const KernelCodeRange& code = *code_at(path.back());
    return path.size() == deepest_path ||
           std::ranges::any_of(code.kernels, [&](const auto& name) { return code.function.ends_with(name); });
  };
  for (Bytes offset = 0; !path.empty() && !is_complete() && offset < largest_kernel_stack;
       offset += sizeof(Address)) {
    const Address call = word_at(thread.stack_pointer() + offset) - 1;
    const KernelCodeRange* caller = code_at(call);
    // An address in the same function was left by one of its earlier calls.
    if (caller != nullptr && caller != code_at(path.back())) path.push_back(call);
  }
  return path;
}

// Several queues may be running kernels of one module, or even the same kernel.
std::shared_ptr<RunningKernel> Watch::kernel_on(const CodePath& path, const Touch& touch) {
  return std::ranges::min(running_, {}, [&](const auto& kernel) {
    const std::string& name = kernel->code->signature.name;
    const bool is_on_path = std::ranges::any_of(
        path, [&](Address address) { return code_at(address)->function.ends_with(name); });
    return std::tuple(std::ranges::count(code_at(path.front())->kernels, name) == 0, !is_on_path,
                      kernel->distance_to_arguments(touch.address.value_or(0)));
  });
}

// False once the kernel has been faulting for too long to hope that it ends.
bool Watch::note(const std::shared_ptr<RunningKernel>& kernel, const CodePath& path, const Touch& touch) {
  const std::lock_guard hold(kernel->lock);
  const auto now = std::chrono::steady_clock::now();
  if (kernel->sites.empty()) {
    kernel->first_fault = now;
    const ProgramSignalsBlocked inherited_by_the_thread;
    std::thread([kernel, this] {
      std::unique_lock held(kernel->lock);
      while (!kernel->ended.wait_for(held, longest_delay_of_report, [&] { return kernel->has_ended; })) {
        held.unlock();
        kernel->report_new_sites(observer);
        held.lock();
      }
    }).detach();
  }
  RunningKernel::Site& site = kernel->sites[path];
  if (site.code.empty()) {
    site.access = touch.access;
    for (const Address address : path) site.code.push_back(*code_at(address));
  }
  if (touch.address) {
    if (site.addresses.size() < most_sampled_addresses) site.addresses.push_back(*touch.address);
    site.addresses.back() = std::min(site.addresses.back(), *touch.address);
  }
  return now - kernel->first_fault < longest_skipping;
}

// `count` is how often this instruction has faulted.
void Watch::let_through(InterruptedThread& thread, Address address, std::uint64_t count) {
  static const bool can_step = !is_debugged();
  Range pages{address & ~(page_size - 1), page_size};
  if (count <= most_steps && can_step) {
    handle_first(SIGTRAP, on_signal);
    Step& step = steps_[pthread_self()];
    step.pages.push_back(pages);
    step.was_trap_blocked |= thread.start_single_step();
  } else {
    // Ever more is opened for a loop that runs on through gigabytes.
    constexpr std::uint64_t faults_per_doubling = 16;
    constexpr std::uint64_t most_doublings = 14;
    pages.size <<= std::min((count - std::min(count, most_steps)) / faults_per_doubling, most_doublings);
    while (!protection_.is_in_arena(pages.end() - 1)) pages.size /= 2;
    left_open_.push_back(pages);
  }
  protection_.open(pages);
}

bool Watch::end_step(InterruptedThread& thread) {
  const std::lock_guard hold(lock_);
  const auto step = steps_.extract(pthread_self());
  if (!step) return false;
  for (const Range& pages : step.mapped().pages) protection_.close(pages);
  thread.end_single_step(step.mapped().was_trap_blocked);
  return true;
}

bool Watch::on_fault(InterruptedThread& thread, const Touch& touch) {
  std::unique_lock held(lock_);
  const CodePath path = path_in_kernel(thread);
  if (path.empty()) {
    held.unlock();
    return on_host_fault(thread, touch);
  }
  const bool is_in_arena = touch.address && protection_.is_in_arena(*touch.address);
  // The program may protect the pages of its own block.
  if (is_in_arena && !protection_.is_off_limits(*touch.address)) return false;
  const std::shared_ptr<RunningKernel> kernel = kernel_on(path, touch);
  const bool may_end = note(kernel, path, touch);
  if (is_in_arena) {
    let_through(thread, *touch.address, ++fault_counts_[path]);
    return true;
  }
  if (may_end && thread.skip_instruction()) return true;
  held.unlock();
  kernel->report_new_sites(observer);
  say(may_end ? "the program ends here, as the kernel's faulting instruction cannot be skipped"
              : "the program ends here, as the kernel is still faulting after 30 s; mend that bug first");
  return false;
}

bool Watch::on_host_fault(InterruptedThread& thread, const Touch& touch) {
  if (!touch.address) return false;
  const guards::Fault fault{.access = touch.access,
                            .address = touch.address,
                            .is_device_memory = protection_.is_device_memory(*touch.address),
                            .instruction = thread.instruction()};
  if (fault.is_device_memory) {
    observer.on_fault(fault);
    return false;
  }
  if (!protection_.is_off_limits(*touch.address)) return false;
  // Only the layer can tell whose call this is, and so whether it is a new bug.
  observer.on_fault(fault);
  const std::lock_guard hold(lock_);
  let_through(thread, *touch.address, ++fault_counts_[{thread.instruction(), thread.stack_pointer()}]);
  return true;
}

// A short command runs inside the call that made it ready, where the lock cannot be let go.
void report(guards::Fault fault, Execution execution) {
  fault.is_within_call = !execution.on_worker;
  const Unlocked unlocked(execution.on_worker);
  the_watch.load()->observer.on_fault(fault);
}

// The CPU would follow a pointer from malloc, so no fault can show this bug.
void check_arguments(const Launch& launch, const RunningKernel& kernel, Execution execution) {
  Heap& heap = state().heap;
  for (std::uint32_t index = 0; index < launch.arguments.size(); ++index) {
    const Address pointer = launch.arguments[index].word();
    if (launch.code->signature.parameters[index].kind != ParameterKind::buffer || pointer == 0) continue;
    // A pointer to the end of an imported range is in no allocation either.
    if (heap.protection().is_in_arena(pointer) || heap.holding(pointer) != nullptr ||
        heap.holding(pointer - 1) != nullptr || !is_host_readable(pointer)) {
      continue;
    }
    guards::Fault fault = kernel.fault();
    fault.address = pointer;
    fault.system_argument = index;
    report(fault, execution);
  }
}

}  // namespace

void start_watching(guards::Observer& observer, guards::KernelChecks checks) {
  if (is_watching()) return;
  the_watch = new Watch(observer, checks);
  pthread_atfork(nullptr, nullptr, [] { the_watch.load()->restart_in_child(); });
  state().heap.close_unused_pages();
}

bool is_watching() { return the_watch != nullptr; }
guards::Observer* observer() { return is_watching() ? &the_watch.load()->observer : nullptr; }
guards::KernelChecks kernel_checks() {
  return is_watching() ? the_watch.load()->checks : guards::KernelChecks{};
}

void rearm_guards() {
  if (is_watching()) the_watch.load()->rearm();
}

// The handler stays, because a fault's signal may be delivered after the pages have thawed.
void catch_writes_to_frozen_pages() { handle_first(SIGSEGV, Watch::on_signal); }

void check_builtin_access(const Launch& launch, Range range, guards::Access access, Execution execution) {
  if (!is_watching() || range.size == 0) return;
  const RunningKernel kernel(launch);
  guards::Fault fault = kernel.fault();
  fault.access = access;
  fault.address = state().heap.protection().first_off_limits(state().heap.host_view(range));
  if (fault.address) {
    *fault.address += range.base - state().heap.host_view(range.base);
    report(fault, execution);
  }
}

void check_command_access(Address address, guards::Access access, Execution execution) {
  const Allocation* allocation = is_watching() ? state().heap.holding(address) : nullptr;
  if (allocation != nullptr && allocation->is_sealed)
    report({.actor = guards::Fault::Actor::command, .access = access, .address = address}, execution);
}

WatchedLaunch::WatchedLaunch(const Launch& launch, Execution execution) {
  if (!is_watching()) return;
  kernel_ = std::make_shared<RunningKernel>(launch);
  check_arguments(launch, *kernel_, execution);
  rearm_guards();
  the_watch.load()->add(kernel_);
}

WatchedLaunch::~WatchedLaunch() {
  if (!kernel_) return;
  Watch& watch = *the_watch;
  watch.remove(kernel_);
  {
    const std::lock_guard hold(kernel_->lock);
    kernel_->has_ended = true;
    if (kernel_->sites.empty()) return;
  }
  kernel_->ended.notify_all();
  watch.rearm();
  const Unlocked unlocked;
  try {
    kernel_->report_new_sites(watch.observer);
  } catch (const std::exception& error) {
    say(std::string("a kernel's fault could not be reported: ") + error.what());
  }
}

}  // namespace zemem::sim
