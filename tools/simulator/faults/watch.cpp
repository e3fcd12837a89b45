#include "simulator/faults/watch.hpp"

#include <pthread.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "simulator/faults/interrupted_thread.hpp"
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

// Single-stepping an access takes two signals and two changes of protection, which is too slow for each round
// of a long loop.
constexpr std::uint64_t most_steps = 64;
constexpr std::size_t most_sampled_addresses = 1024;
// A kernel that runs for this long after a fault may never end, so the fault is reported without waiting
// further.
constexpr auto longest_delay_of_report = 1s;

// Whether this thread has submitted work, which the engine's own threads never do.
thread_local bool has_had_block_watched = false;

// A debugger would intercept the SIGTRAP that ends a single step.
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
    tell_of_running();
  }

  void remove(const std::shared_ptr<RunningKernel>& kernel) {
    const std::lock_guard hold(lock_);
    std::erase(running_, kernel);
    tell_of_running();
  }

  void rearm() {
    for (const int number : {SIGSEGV, SIGBUS}) handle_first(number, on_signal);
    const std::lock_guard hold(lock_);
    for (const Range& pages : left_open_) protection_.close(pages);
    left_open_.clear();
    host_faults_.clear();
    kernel_faults_ = 0;
  }

  // The other threads do not exist in a forked child, and one of them may have held the lock.
  void restart_in_child() {
    new (&lock_) std::mutex;
    running_.clear();
  }

  static bool on_signal(int number, const siginfo_t& signal, void* context);

  guards::Observer& observer;
  const guards::KernelChecks checks;

 private:
  struct Step {
    std::vector<Range> pages;  // one instruction can need several
    bool was_trap_blocked = false;
  };

  bool on_fault(InterruptedThread& thread, const Touch& touch);
  bool on_watched_block(const InterruptedThread& thread, const Touch& touch, bool may_run_kernel);
  bool on_host_fault(InterruptedThread& thread, const Touch& touch);
  bool end_step(InterruptedThread& thread);
  // These need the lock.
  void tell_of_running();
  void note(const std::shared_ptr<RunningKernel>& kernel, guards::Access access, Address address);
  void step_through(InterruptedThread& thread, Address address);
  void leave_open(Address address, std::uint64_t earlier_faults);

  Protection& protection_ = state().heap.protection();
  // A thread may fault while it holds the simulator's lock, so the handler has one of its own.
  std::mutex lock_;
  std::vector<std::shared_ptr<RunningKernel>> running_;
  std::map<std::pair<Address, Address>, std::uint64_t> host_faults_;  // by instruction and stack pointer
  std::uint64_t kernel_faults_ = 0;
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

void Watch::tell_of_running() {
  if (running_.empty()) return observer.on_running_kernels({});
  const auto [oldest, newest] = std::ranges::minmax(running_, {}, [](const auto& one) { return one->epoch; });
  observer.on_running_kernels({oldest->epoch, newest->epoch});
}

void Watch::note(const std::shared_ptr<RunningKernel>& kernel, guards::Access access, Address address) {
  const std::lock_guard hold(kernel->lock);
  if (kernel->faults.empty()) {
    const ProgramSignalsBlocked inherited_by_the_thread;
    std::thread([kernel, this] {
      std::unique_lock held(kernel->lock);
      while (!kernel->ended.wait_for(held, longest_delay_of_report, [&] { return kernel->has_ended; })) {
        held.unlock();
        kernel->report_new_faults(observer);
        held.lock();
      }
    }).detach();
  }
  std::vector<Address>& addresses = kernel->faults[access].addresses;
  if (addresses.size() < most_sampled_addresses) addresses.push_back(address);
  addresses.back() = std::min(addresses.back(), address);
}

void Watch::step_through(InterruptedThread& thread, Address address) {
  handle_first(SIGTRAP, on_signal);
  Step& step = steps_[pthread_self()];
  step.pages.push_back({address & ~(page_size - 1), page_size});
  step.was_trap_blocked |= thread.start_single_step();
  protection_.open(step.pages.back());
}

// Opens a larger range after each fault, so that a loop which overruns by gigabytes still ends in time.
void Watch::leave_open(Address address, std::uint64_t earlier_faults) {
  constexpr std::uint64_t faults_per_doubling = 16;
  constexpr std::uint64_t most_doublings = 14;
  Range pages{address & ~(page_size - 1),
              page_size << std::min(earlier_faults / faults_per_doubling, most_doublings)};
  while (!protection_.is_in_arena(pages.end() - 1)) pages.size /= 2;
  left_open_.push_back(pages);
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
  const bool may_run_kernel = thread.may_run_kernel();
  if (on_watched_block(thread, touch, may_run_kernel)) return true;
  std::unique_lock held(lock_);
  if (running_.empty() || !may_run_kernel) {
    held.unlock();
    return on_host_fault(thread, touch);
  }
  const bool is_in_arena = touch.address && protection_.is_in_arena(*touch.address);
  // The program may protect the pages of its own block.
  if (is_in_arena && !protection_.is_off_limits(*touch.address)) return false;
  // Several queues may be running kernels.
  const std::shared_ptr<RunningKernel> kernel = std::ranges::min(
      running_, {}, [&](const auto& one) { return one->distance_to_arguments(touch.address.value_or(0)); });
  if (is_in_arena) {
    note(kernel, touch.access, *touch.address);
    leave_open(*touch.address, kernel_faults_++);
    return true;
  }
  held.unlock();
  kernel->report_new_faults(observer);
  guards::Fault last = kernel->fault();
  last.access = touch.access;
  last.address = touch.address;
  observer.on_fault(last);
  say("the program ends here, as the kernel cannot go on after that access");
  return false;
}

// A kernel may call a library on a thread that the program has started, and that access then looks like the
// host's.
bool Watch::on_watched_block(const InterruptedThread& thread, const Touch& touch, bool may_run_kernel) {
  if (!touch.address) return false;
  const HostWatch::Verdict verdict =
      state().heap.host_watch().on_fault(*touch.address, has_had_block_watched && !may_run_kernel);
  if (verdict == HostWatch::Verdict::host_touch)
    observer.on_host_touch(*touch.address, thread.instruction(), touch.access);
  return verdict != HostWatch::Verdict::unrelated;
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
  // Only the layer can find the callers, and so tell whether this is a new bug.
  observer.on_fault(fault);
  const std::lock_guard hold(lock_);
  static const bool can_step = !is_debugged();
  const std::uint64_t count = ++host_faults_[{thread.instruction(), thread.stack_pointer()}];
  if (count <= most_steps && can_step) {
    step_through(thread, *touch.address);
  } else {
    leave_open(*touch.address, count - std::min(count, most_steps));
  }
  return true;
}

// A short command runs inside the call that made it ready, where the lock cannot be released.
void report(guards::Fault fault, Execution execution) {
  fault.is_within_call = !execution.on_worker;
  const Unlocked unlocked(execution.on_worker);
  the_watch.load()->observer.on_fault(fault);
}

// The CPU can follow a pointer from malloc without faulting, so the arguments have to be checked instead.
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
  Heap& heap = state().heap;
  if (checks.init && !heap.unset_bytes().start(heap.device_arena().whole()))
    say("there is no address space for the shadow of device memory, so reads of its unset bytes are not "
        "found");
  the_watch = new Watch(observer, checks);
  pthread_atfork(nullptr, nullptr, [] { the_watch.load()->restart_in_child(); });
}

bool is_watching() { return the_watch != nullptr; }
guards::Observer* observer() { return is_watching() ? &the_watch.load()->observer : nullptr; }
guards::KernelChecks kernel_checks() {
  return is_watching() ? the_watch.load()->checks : guards::KernelChecks{};
}

void rearm_guards() {
  if (is_watching()) the_watch.load()->rearm();
}

// The handler is never removed, because a fault's signal may be delivered after the pages are writable again.
void catch_faults_in_closed_pages() { handle_first(SIGSEGV, Watch::on_signal); }

void note_host_thread() { has_had_block_watched = true; }

bool check_builtin_access(const Launch& launch, Address pointer, Range range, guards::Access access,
                          Execution execution) {
  if (!is_watching() || range.size == 0) return true;
  Watch& watch = *the_watch;
  const auto kernel = std::make_shared<RunningKernel>(launch);
  guards::Fault fault = kernel->fault();
  fault.access = access;
  watch.add(kernel);
  std::optional<guards::FoundBlock> block;
  if (watch.checks.bounds) block = watch.observer.find_block(pointer);
  watch.remove(kernel);
  if (block) {
    if (!block->is_freed && block->range.covers(range)) return true;
    fault.checked = {.memory = guards::Memory::block,
                     .object = block->range,
                     .offset = static_cast<std::int64_t>(range.base - block->range.base),
                     .size = range.size};
    report(fault, execution);
    return false;
  }
  fault.address = state().heap.protection().first_off_limits(state().heap.host_view(range));
  if (fault.address) {
    *fault.address += range.base - state().heap.host_view(range.base);
    report(fault, execution);
  }
  return true;
}

void check_command_access(Address address, guards::Access access, Execution execution) {
  const Allocation* allocation = is_watching() ? state().heap.holding(address) : nullptr;
  if (allocation != nullptr && allocation->is_sealed)
    report({.actor = guards::Fault::Actor::command, .access = access, .address = address}, execution);
}

WatchedLaunch::WatchedLaunch(const Launch& launch, Execution execution, Checking checking) {
  if (!is_watching()) return;
  kernel_ = std::make_shared<RunningKernel>(launch);
  if (checking == Checking::guards_only) check_arguments(launch, *kernel_, execution);
  rearm_guards();
  the_watch.load()->add(kernel_);
  state().heap.host_watch().kernel_starts(kernel_->argument_words);
}

guards::Fault WatchedLaunch::fault() const { return kernel_->fault(); }

WatchedLaunch::~WatchedLaunch() {
  if (!kernel_) return;
  Watch& watch = *the_watch;
  state().heap.host_watch().kernel_ends(kernel_->argument_words);
  watch.remove(kernel_);
  {
    const std::lock_guard hold(kernel_->lock);
    kernel_->has_ended = true;
    if (kernel_->faults.empty()) return;
  }
  kernel_->ended.notify_all();
  watch.rearm();
  const Unlocked unlocked;
  try {
    kernel_->report_new_faults(watch.observer);
  } catch (const std::exception& error) {
    say(std::string("a kernel's fault could not be reported: ") + error.what());
  }
}

}  // namespace zemem::sim
