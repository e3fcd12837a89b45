#include "simulator/state.hpp"

#include <pthread.h>

#include <chrono>

namespace zemem::sim {
namespace {

void after_fork_in_child() {
  // The threads that waited on it do not exist here.
  new (&state().changed) std::condition_variable;
  state().counters.waiting_threads = 0;
  state().scheduler.forget_workers();
  state().heap.protection().restart_in_child();
  state().heap.host_watch().stop_in_child();
  state().lock.unlock();
}

// Handlers registered later lock first, so a layer can call the driver while it holds its own locks.
__attribute__((constructor)) void prepare_for_fork() {
  pthread_atfork([] { state().lock.lock(); }, [] { state().lock.unlock(); }, after_fork_in_child);
}

}  // namespace

State::State() : configured(config.read_environment()), heap(config, counters) {
  devices.resize(config.devices * (1 + config.sub_devices));
  for (std::uint32_t index = 0; index < devices.size(); ++index) {
    const bool is_root = index < config.devices;
    Device& root = devices[is_root ? index : (index - config.devices) / config.sub_devices];
    devices[index] = {index, &root, {}, std::make_shared<Stream>()};
    if (!is_root) root.children.push_back(&devices[index]);
  }
}

bool State::call_fails() {
  if (++counters.memory_calls != config.fail_call) return false;
  ++counters.injected_failures;
  return true;
}

ze_result_t State::wait(std::uint64_t nanoseconds, const std::function<bool()>& done) {
  bool in_time = done();
  if (!in_time) {
    scheduler.advance();  // a forked child has to start workers of its own
    in_time = done();
  }
  if (!in_time && nanoseconds != 0) {
    constexpr std::uint64_t decades = std::uint64_t{1} << 60;
    std::unique_lock held(lock, std::adopt_lock);
    ++counters.waiting_threads;
    in_time = changed.wait_for(held, std::chrono::nanoseconds(std::min(nanoseconds, decades)), done);
    --counters.waiting_threads;
    held.release();
  }
  if (!in_time) return ZE_RESULT_NOT_READY;
  if (!scheduler.has_running_work()) heap.protection().close_after_kernels();
  return ZE_RESULT_SUCCESS;
}

ze_result_t State::wait(std::uint64_t nanoseconds, const Backlog& work) {
  return wait(nanoseconds, [&] { return work.has_ended(); });
}

Bytes State::memory_of(const Device& device) const {
  return device.root == &device ? config.total : config.total / device.root->children.size();
}

ze_result_t hand_out_text(const std::string& whole, std::size_t* size, char* text) {
  if (text != nullptr && *size != 0) text[whole.copy(text, *size - 1)] = '\0';
  *size = whole.size() + 1;
  return ZE_RESULT_SUCCESS;
}

State& state() {
  static auto* const the_state = new State;
  return *the_state;
}

}  // namespace zemem::sim
