// The queues and immediate lists on which work may be in flight, so that a blocking free can wait for it.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "support/lock.hpp"

namespace zemem {

enum class Patience : std::uint64_t { none = 0, endless = UINT64_MAX };

// One queue or one immediate list.
class Lane {
 public:
  Lane(ze_context_handle_t context, ze_command_queue_handle_t queue) : context_(context), queue_(queue) {}
  Lane(ze_context_handle_t context, ze_command_list_handle_t list);

  ze_context_handle_t context() const { return context_; }
  // Before API 1.6 the only way to wait for a list is to append to it, which must not meet the program's
  // own appends. Null if this lane needs no such care.
  std::mutex* append_mutex() { return needs_barrier_ ? &append_mutex_ : nullptr; }
  ze_result_t wait(Patience patience);
  // Runs the driver's destroy function once no thread waits on the lane. If that succeeds, none will.
  template <typename Destroy>
  ze_result_t close(Destroy destroy) {
    const std::unique_lock alone(life_);
    const ze_result_t result = destroy();
    is_closed_ = result == ZE_RESULT_SUCCESS;
    return result;
  }

 private:
  ze_result_t wait_behind_barrier();

  ze_context_handle_t context_;
  ze_command_queue_handle_t queue_ = nullptr;
  ze_command_list_handle_t list_ = nullptr;
  bool needs_barrier_ = false;
  std::mutex append_mutex_;
  std::shared_mutex life_;
  bool is_closed_ = false;
};

class Work {
 public:
  void add(const void* handle, std::shared_ptr<Lane> lane);
  ze_result_t destroy(const void* handle, const std::function<ze_result_t()>& destroy_in_driver);
  void remove_all_of(ze_context_handle_t context);
  // Holds no lock that an allocation, a free or a submission needs. NOT_READY if out of patience.
  ze_result_t wait_for(ze_context_handle_t context, Patience patience);
  void restart_in_child();

 private:
  Lock lock_{LockRank::table};
  std::map<const void*, std::shared_ptr<Lane>> lanes_;
};

}  // namespace zemem
