#include "sanitizer/call_errors.hpp"

#include "diagnostics/remedies.hpp"
#include "frameworks/table.hpp"
#include "provider/result_name.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// For a finding about this block, in the call that is being made.
Origin origin_here(FindingId id, const Block& block, Diagnostics& diagnostics) {
  return {.id = id, .at = diagnostics.stacks.capture(), .allocated_at = block.allocated_at};
}

void report_refused_for_slab(std::string_view function, const Block& block, std::string_view reason,
                             std::string_view now_possible, Diagnostics& diagnostics) {
  diagnostics.findings.add(origin_here(FindingId::pooled_export, block, diagnostics), [&] {
    return Explanation{fmt::format("{} of a pooled {} failed: ZE_RESULT_ERROR_UNSUPPORTED_FEATURE", function,
                                   describe(block)),
                       {std::string(reason), fmt::format("New {} memory is pooled no more, and {}.",
                                                         name_of(block.owner.kind), now_possible)},
                       "Run with --pool=off (ZEMEM_POOL=off).",
                       block.owner.device_index()};
  });
}

}  // namespace

std::string with_hint_for_stacks(std::string advice, const Settings& settings) {
  if (!settings.checks.follows_every_use)
    advice += " --check=full shows where every block was allocated and freed.";
  return advice;
}

ze_result_t check_request(const Request& request, Diagnostics& diagnostics) {
  const bool is_bad_size = request.size == 0 && !request.is_import();
  if (!is_bad_size && request.has_valid_alignment()) return ZE_RESULT_SUCCESS;

  const std::string_view function = function_for(request.owner.kind);
  const Origin origin{.id = is_bad_size ? FindingId::bad_size : FindingId::bad_alignment,
                      .at = diagnostics.stacks.capture(),
                      .variant = index_of(request.owner.kind)};
  diagnostics.findings.add(origin, [&] {
    if (is_bad_size) {
      return Explanation{
          fmt::format("{} of 0 bytes is refused: ZE_RESULT_ERROR_UNSUPPORTED_SIZE", function),
          {"Some drivers answer with a pointer that cannot be freed, or whose free ends another block."},
          "Skip the allocation when there is nothing to hold.",
          request.owner.device_index()};
    }
    return Explanation{
        fmt::format("{} of {} with alignment {} is refused: ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT", function,
                    exact_size(request.size), request.alignment),
        {},
        "Give 0 or a power of two. The size comes before the alignment.",
        request.owner.device_index()};
  });
  return is_bad_size ? ZE_RESULT_ERROR_UNSUPPORTED_SIZE : ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
}

void report_bad_free(std::string_view function, Address address, const std::optional<Block>& block,
                     Diagnostics& diagnostics) {
  Origin origin{.id = FindingId::foreign_free, .at = diagnostics.stacks.capture()};
  if (block && block->state != BlockState::unused) {
    if (block->state == BlockState::freed) {
      origin.id = FindingId::double_free;
    } else if (block->range.contains(address)) {
      origin.id = FindingId::interior_free;
    }
    origin.allocated_at = block->allocated_at;
    origin.freed_at = block->freed_at;
  }
  diagnostics.findings.add(origin, [&] {
    const std::string call = fmt::format(
        "{} of {:#x}", diagnostics.sycl.is_programs_free(origin.at) ? "sycl::free" : function, address);
    Explanation explanation{.details = {"Nothing was freed."},
                            .device = block ? block->owner.device_index() : std::nullopt};
    if (origin.id == FindingId::double_free) {
      explanation.message = fmt::format("{}, in a {} that is freed already", call, describe(*block));
      explanation.advice = with_hint_for_stacks("Free each block once.", diagnostics.settings);
    } else if (origin.id == FindingId::interior_free) {
      explanation.message = fmt::format("{}, which is {} into a {}", call,
                                        counted(address - block->range.base, "byte"), describe(*block));
      explanation.advice = "Free the pointer that the allocation gave; zeMemGetAddressRange finds it.";
    } else {
      explanation.message = fmt::format("{}, which is not a Level Zero allocation", call);
      if (block && block->state == BlockState::live)
        explanation.details.insert(explanation.details.begin(),
                                   fmt::format("It is just outside a {}.", describe(*block)));
      explanation.advice =
          "Free memory with the counterpart of the function that allocated it, and through the same driver.";
    }
    // The check before sycl::free has none of SYCL's frames in its stack.
    if (function == "sycl::free")
      explanation.advice = remedy_of(frameworks::sycl, origin.id).value_or(explanation.advice);
    return explanation;
  });
}

void report_context_mismatch(std::string_view function, const Block& block, ze_context_handle_t used,
                             Diagnostics& diagnostics) {
  diagnostics.findings.add(origin_here(FindingId::context_mismatch, block, diagnostics), [&] {
    return Explanation{fmt::format("{} of a {} goes through another context", function, describe(block)),
                       {fmt::format("It was allocated in context {}, and is freed through {}.",
                                    fmt::ptr(block.context), fmt::ptr(used))},
                       "Intel's driver allows this, and the specification does not: free through the "
                       "block's own context.",
                       block.owner.device_index()};
  });
}

void report_foreign_operand(std::string_view function, const Block& block, ze_context_handle_t used,
                            Diagnostics& diagnostics) {
  diagnostics.findings.add(origin_here(FindingId::context_mismatch, block, diagnostics), [&] {
    return Explanation{
        fmt::format("{} names a {}, which is another context's", function, describe(block)),
        {fmt::format("It was allocated in context {}, and the list is of {}. The command goes on.",
                     fmt::ptr(block.context), fmt::ptr(used))},
        "Allocate it in the list's context, or copy it with zeCommandListAppendMemoryCopyFromContext.",
        block.owner.device_index()};
  });
}

void report_no_peer_access(std::string_view function, ze_result_t result, const Block& block,
                           const Device& device, Diagnostics& diagnostics) {
  const Device& owner = *block.owner.device;
  diagnostics.findings.add(
      {.id = FindingId::no_peer_access,
       .at = diagnostics.stacks.capture(),
       .allocated_at = block.allocated_at,
       .variant = std::uint64_t{device.index} << 32 | owner.index},
      [&] {
        return Explanation{fmt::format("{} on device {} names a {}, and failed: {}", function, device.index,
                                       describe(block), name_of(result)),
                           {fmt::format("Device {} ({}) has no peer access to device {} ({}).", device.index,
                                        printable(device.name), owner.index, printable(owner.name))},
                           "Copy through host memory, each half on its own device; zeDeviceCanAccessPeer "
                           "tells when that is needed.",
                           device.index};
      });
}

void report_overlap(const Segment& fresh, const Segment& live, Diagnostics& diagnostics) {
  diagnostics.findings.add({.id = FindingId::overlap, .at = fresh.stack, .allocated_at = live.stack}, [&] {
    return Explanation{
        fmt::format("the driver answered {} with {} at {:#x}, which meets a live allocation",
                    function_for(fresh.owner.kind), exact_size(fresh.range.size), fresh.range.base),
        {fmt::format("The live one is {} of {} memory at {:#x}.", exact_size(live.range.size),
                     name_of(live.owner.kind), live.range.base)},
        "Either the driver is at fault, or the live one was freed behind the loader's back.",
        fresh.owner.device_index()};
  });
}

void report_peer_residency(const Block& block, const Device& peer, Diagnostics& diagnostics) {
  diagnostics.findings.add(origin_here(FindingId::peer_residency, block, diagnostics), [&] {
    return Explanation{
        fmt::format("a {} is made resident on device {}", describe(block), peer.index),
        {"A driver may back such memory with as much host memory, which no device's figures show."},
        "Make a block resident only on the devices that use it.",
        peer.index};
  });
}

void report_pooled_export(std::string_view function, const Block& block, Diagnostics& diagnostics) {
  report_refused_for_slab(
      function, block,
      "A handle describes the whole slab, so the receiver would read the wrong bytes. Only an IPC handle "
      "of Intel's driver from 24.22 has an offset, which zemem first tests on 64 KiB of the device.",
      "can be exported", diagnostics);
}

void report_base_address_use(std::string_view function, const Block& block, Diagnostics& diagnostics) {
  report_refused_for_slab(function, block,
                          "This driver would use the start of the slab, which is another block.",
                          "can be used in this way", diagnostics);
}

void report_lost_ipc_offset(std::string_view function, Diagnostics& diagnostics) {
  diagnostics.findings.add({.id = FindingId::pooled_export, .at = diagnostics.stacks.capture()}, [&] {
    return Explanation{
        fmt::format("{} for the handle of a pooled block failed: ZE_RESULT_ERROR_UNSUPPORTED_FEATURE",
                    function),
        {"A file descriptor describes the whole slab, so the receiver would read the wrong bytes."},
        "Run with --pool=off (ZEMEM_POOL=off)."};
  });
}

void report_freed_while_exported(const Block& block, Diagnostics& diagnostics) {
  diagnostics.findings.add(origin_here(FindingId::freed_while_exported, block, diagnostics), [&] {
    return Explanation{
        fmt::format("a {} is freed after it was exported", describe(block)),
        {"Its address may come again, and a peer that cached the handle by address would then see the "
         "old memory."},
        "Have peers close the handle first, or key their caches on the id from zeMemGetAllocProperties.",
        block.owner.device_index()};
  });
}

}  // namespace zemem
