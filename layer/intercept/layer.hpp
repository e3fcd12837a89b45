// The one state object. It is never destroyed: frees still come from static destructors and finalisers.
#pragma once

#include <atomic>
#include <map>

#include "check/command_check.hpp"
#include "check/poison.hpp"
#include "driver/work.hpp"
#include "intercept/drivers.hpp"
#include "intercept/handle_table.hpp"
#include "intercept/report_writer.hpp"
#include "limits/device_summary.hpp"
#include "limits/small_offsets.hpp"

namespace zemem {

struct ListRecord {
  Driver* driver = nullptr;
  std::shared_ptr<Lane> lane;          // of an asynchronous immediate list
  std::optional<ListHistory> history;  // of a regular list, in full mode
};

struct KernelRecord {
  std::map<std::uint32_t, PointerArgument> arguments;
};

struct ImageRecord {
  Bytes pixel_size = 0;
  ze_image_region_t whole{};
};

struct Layer {
  explicit Layer(Settings chosen);

  const Settings settings;
  const bool is_full = settings.check == CheckMode::full;
  const bool is_pooling;
  const bool records_all = is_full || settings.fill != FillMode::none;

  Reporting reporting{settings};
  Accounts accounts{settings};
  Threads threads;
  Drivers drivers{{settings, reporting, accounts, threads, records_all}};
  SmallOffsets small_offsets{reporting};
  BlockAccess access{reporting.log};
  Poison poison{access, reporting};
  ReportWriter report_writer;

  Work work;
  Submissions submissions;
  HandleTable<ze_command_list_handle_t, ListRecord> lists;
  HandleTable<ze_kernel_handle_t, KernelRecord> kernels;
  HandleTable<ze_image_handle_t, ImageRecord> images;
  std::atomic<bool> has_guarded_lists{false};
  std::atomic<std::uint64_t> allocation_calls{0};

  // Whether a setting needs to see every allocation and free, which the fast path would hide.
  bool watches_every_call() const {
    return records_all || settings.fail_at || reporting.timeline.is_on() ||
           reporting.log.shows(LogLevel::trace);
  }
  // For the threads' caches.
  Accounts* cache_accounts() { return records_all ? nullptr : &accounts; }
  // How small requests of this kind are served. `device` is null if the request names none.
  Pooling pooling_of(const Driver& driver, Kind kind, const Device* device) const;
};

// Makes the layer on the first call. False, after a message, if it cannot be made.
bool start_layer();

namespace detail {
inline Layer* the_layer = nullptr;
}
// For hooks, which are installed only once it exists.
inline Layer& layer() { return *detail::the_layer; }

}  // namespace zemem
