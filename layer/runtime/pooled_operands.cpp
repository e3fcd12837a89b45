#include "runtime/pooled_operands.hpp"

#include "provider/intel_builds.hpp"
#include "sanitizer/call_errors.hpp"

namespace zemem {
namespace {

ze_result_t append_barrier(PooledOperands::List list, const Signals& signals = {}) {
  return next::append_barrier(list, signals.signal, signals.wait_count(), signals.wait_events());
}

}  // namespace

// The list and its clones have been reset or destroyed, so no command uses this memory.
PooledOperands::~PooledOperands() {
  for (const Segment& segment : staging_) provider_.release(segment, context_, FreePolicy::plain);
}

std::optional<Block> PooledOperands::pooled_block_at(Address address) const {
  const auto block = device_ != nullptr ? heap_.find_live(address) : std::nullopt;
  return block && block->is_pooled() ? block : std::nullopt;
}

bool PooledOperands::is_copy_only() const {
  const auto groups = query_all<ze_command_queue_group_properties_t>(
      [&](auto... out) { return next::queue_groups(device_->handle, out...); },
      {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
  return ordinal_ < groups.size() &&
         (groups[ordinal_].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) == 0;
}

void PooledOperands::add_copy(Copies& copies, Copy copy) {
  Copy* last = copies.empty() ? nullptr : &copies.back();
  if (last != nullptr && last->to + last->size == copy.to && last->from + last->size == copy.from) {
    last->size += copy.size;
  } else {
    copies.push_back(copy);
  }
}

// The copies run after all earlier commands and awaited events, and before all later commands and the signal.
ze_result_t PooledOperands::append_copies(List list, const Copies& copies, const Signals& signals) {
  ze_result_t result = append_barrier(list);
  if (result == ZE_RESULT_SUCCESS && !signals.waits.empty())
    result = append_barrier(list, {.waits = signals.waits});
  for (const Copy& copy : copies) {
    if (result != ZE_RESULT_SUCCESS) break;
    result =
        next::append_copy(list, pointer_to(copy.to), pointer_to(copy.from), copy.size, nullptr, 0, nullptr);
  }
  return result == ZE_RESULT_SUCCESS ? append_barrier(list, {signals.signal}) : result;
}

// `access` is what the command does with the staging memory. The barriers also keep successive uses of that
// memory apart.
ze_result_t PooledOperands::staged(List list, Bytes size, const Signals& signals, Access access,
                                   FunctionRef<Copies(Address)> make_copies, Command command) {
  if (is_cloneable_ || staging_.empty() || staging_.back().range.size < size) {
    // Staging uses host memory, because a device page for each list would make the overhead unbounded. The
    // flag keeps the memory out of the driver's own pool, where it would again be in the middle of an
    // allocation.
    const ze_host_mem_alloc_desc_t desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, nullptr,
                                        ZE_HOST_MEM_ALLOC_FLAG_BIAS_UNCACHED};
    const Request request{.owner = {Kind::host, device_},
                          .context = context_,
                          .host_desc = &desc,
                          .size = std::max(std::bit_ceil(size), page_size)};
    staging_.reserve(staging_.size() + 1);
    Provider::Grant grant;
    heap_.trim_and_retry([&] { return Allocation{grant = provider_.allocate(request, StackId::none)}; });
    if (!grant.ok()) return grant.result;
    staging_.push_back(grant.segment);
  }
  const Address staging = staging_.back().range.base;
  const Copies copies = make_copies(staging);
  const bool reads = access == Access::read;
  ze_result_t result = append_copies(list, reads ? copies : Copies{}, {.waits = signals.waits});
  if (result == ZE_RESULT_SUCCESS) result = command(pointer_to(staging), {reads ? signals.signal : nullptr});
  return result == ZE_RESULT_SUCCESS && !reads ? append_copies(list, copies, {signals.signal}) : result;
}

ze_result_t PooledOperands::refuse(std::string_view function, const Block& block) {
  heap_.stop_pooling(block.owner.kind);
  report_base_address_use(function, block, diagnostics_);
  return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

std::optional<ze_result_t> PooledOperands::query_timestamps(List list, const TimestampQuery& query,
                                                            const Signals& signals, Command command) {
  // Every driver so far reads the offsets from the base of their allocation.
  auto pooled = pooled_block_at(address_of(query.offsets));
  if (!pooled && is_older_than(intel_builds::timestamp_results))
    pooled = pooled_block_at(address_of(query.results));
  if (!pooled || query.count == 0) return std::nullopt;
  if (const auto offsets = heap_.find(address_of(query.offsets));
      offsets && offsets->owner.kind == Kind::device)
    return refuse("zeCommandListAppendQueryKernelTimestamps, with offsets in device memory,", *pooled);

  constexpr Bytes size = sizeof(ze_kernel_timestamp_result_t);
  const auto make_copies = [&](Address staging) {
    Copies copies;
    for (std::uint32_t index = 0; index < query.count; ++index) {
      const Bytes offset = query.offsets != nullptr ? query.offsets[index] : index * size;
      add_copy(copies, {address_of(query.results) + offset, staging + index * size, size});
    }
    return copies;
  };
  return staged(list, query.count * size, signals, Access::write, make_copies, command);
}

std::optional<ze_result_t> PooledOperands::launch_several(List list, const std::uint32_t* count,
                                                          const Signals& signals, Command command) {
  if (!is_older_than(intel_builds::launch_count) || !pooled_block_at(address_of(count))) return std::nullopt;
  const auto make_copies = [&](Address staging) {
    return Copies{{staging, address_of(count), sizeof *count}};
  };
  return staged(list, sizeof *count, signals, Access::read, make_copies, command);
}

// Copies row by row, which needs no staging memory.
std::optional<ze_result_t> PooledOperands::copy_region(List list, const Region& to, const Region& from,
                                                       const Signals& signals) {
  if (!is_older_than(intel_builds::copy_engine_regions) || from.is_empty() ||
      to.row_count() != from.row_count() || !(pooled_block_at(to.first) || pooled_block_at(from.first)) ||
      !is_copy_only()) {
    return std::nullopt;
  }
  Copies copies;
  for (std::uint64_t row = 0; row < from.row_count(); ++row)
    add_copy(copies, {to.row(row).base, from.row(row).base, from.row_size});
  return append_copies(list, copies, signals);
}

std::optional<ze_result_t> PooledOperands::copy_image(List list, Access access, Address memory,
                                                      const std::optional<Region>& region,
                                                      const Signals& signals, Command command) {
  const auto pooled =
      is_older_than(intel_builds::copy_engine_images) ? pooled_block_at(memory) : std::nullopt;
  if (!pooled || !is_copy_only()) return std::nullopt;
  if (!region) return refuse("a copy between an image and memory, on a copy-only list,", *pooled);
  const auto make_copies = [&](Address staging) {
    Copies copies;
    for (std::uint64_t number = 0; !region->is_empty() && number < region->row_count(); ++number) {
      const Range row = region->row(number);
      const Address twin = staging + (row.base - memory);
      add_copy(copies,
               access == Access::read ? Copy{twin, row.base, row.size} : Copy{row.base, twin, row.size});
    }
    return copies;
  };
  return staged(list, region->bounds().size, signals, access, make_copies, command);
}

}  // namespace zemem
