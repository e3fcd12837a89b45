#include "intercept/block_calls.hpp"

#include "check/call_errors.hpp"

namespace zemem {
namespace {

BlockWord* word_of(Driver& driver, const BlockView& block) {
  Slab* slab = driver.slabs.find(block.extent.base);
  return slab == nullptr ? nullptr : slab->view(block.extent.base).word;
}

}  // namespace

const void* unknown_pointer() {
  static const char anchor = 0;
  return &anchor;
}

ze_result_t with_block(Driver& driver, Address address, const DriverCall& in_driver,
                       const std::function<ze_result_t(const BlockView&)>& on_block) {
  const auto block = driver.finder.find(address);
  if (!block) return in_driver();
  return block->holds(address) ? on_block(*block) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

void mark_extras(Driver& driver, const BlockView& block) {
  if (block.is_recorded) {
    driver.ledger.update(block.range.base, [](Block& own) { own.has_extras = true; });
  } else if (BlockWord* word = word_of(driver, block)) {
    word->update_if_live([](BlockState live) { return live.with_extras(); });
  }
}

std::optional<std::uint64_t> id_of(Driver& driver, const BlockView& block) {
  if (block.is_recorded) {
    if (block.source == Source::driver || block.source == Source::imported) return std::nullopt;
    std::optional<std::uint64_t> id;
    driver.ledger.update(block.range.base, [&](Block& own) {
      id = own.id = own.id != 0 ? own.id : id_from_serial(new_serial());
    });
    return id;
  }
  BlockWord* word = word_of(driver, block);
  if (word == nullptr) return std::nullopt;
  // Given at the first query, so that the fast path has no counter to share.
  if (word->load().serial() == 0) {
    word->update_if_live(
        [](BlockState live) { return live.serial() == 0 ? live.with_serial(new_serial()) : live; });
  }
  // The word's serial would wrap after some days of nothing but queries; the address's bits outlast that.
  constexpr unsigned serial_bits = 39;
  return id_from_serial(word->load().serial() | block.range.base >> unit_bits << serial_bits);
}

ze_result_t export_memory(Driver& driver, std::string_view function, Address address,
                          const DriverCall& in_driver) {
  return with_block(driver, address, in_driver, [&](const BlockView& block) {
    if (block.is_pooled()) {
      driver.pools.stop(block.owner.kind);
      report_pooled_export(function, block, layer().reporting);
      return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    }
    const ze_result_t result = in_driver();
    if (result != ZE_RESULT_SUCCESS) return result;
    driver.ledger.update(address, [](Block& own) {
      own.is_exported = true;
      // The driver tells the other process the size with the red zone, so that one may rightly write there.
      own.has_red_zones = false;
    });
    return result;
  });
}

ze_result_t advise_memory(Driver& driver, Address address, const DriverCall& in_driver) {
  const auto block = driver.finder.find(address);
  if (block && block->source == Source::slab) {
    if (Slab* slab = driver.slabs.find(address); slab != nullptr && slab->pool.get()->is_open()) {
      driver.pools.stop(*slab->pool.get());
      layer().reporting.log.write(
          LogLevel::info,
          "advice or an attribute on a {} reaches its whole slab, so its pool hands out no more",
          describe(*block));
    }
  } else if (block) {
    driver.ledger.update(address, [](Block& own) { own.is_advised = true; });
  }
  return in_driver();
}

}  // namespace zemem
