#include "sanitizer/fault_findings.hpp"

#include "format/source_lines.hpp"
#include "sanitizer/kernel_origin.hpp"

namespace zemem {
namespace {

using guards::Fault;

// Linux never maps the first 64 KiB, so an address there is a null pointer with an offset.
constexpr Address null_region = 64 * KiB;

enum class Place : std::uint8_t { after, before, inside, null, elsewhere };

Place place_of(const Fault& fault, const std::optional<Block>& block) {
  if (!fault.address) return Place::elsewhere;
  if (!block) return *fault.address < null_region ? Place::null : Place::elsewhere;
  if (block->range.contains(*fault.address)) return Place::inside;
  return *fault.address < block->range.base ? Place::before : Place::after;
}

// "0 bytes past the end of a 4000-byte device block on device 0"
std::string relative_to(const Block& block, Address address) {
  const std::string what = describe_briefly(block, block.state == BlockState::freed);
  if (block.range.contains(address))
    return fmt::format("at offset {} of {}", address - block.range.base, what);
  if (address < block.range.base)
    return fmt::format("{} before the start of {}", counted(block.range.base - address, "byte"), what);
  return fmt::format("{} past the end of {}", counted(address - block.range.end(), "byte"), what);
}

FindingId id_of(const Fault& fault, const std::optional<Block>& block) {
  if (!block) return FindingId::wild_access;
  if (block->state == BlockState::freed) return FindingId::use_after_free;
  return fault.is_device_memory ? FindingId::wild_access : FindingId::out_of_bounds;
}

Explanation explain_in_block(const Fault& fault, const std::string& action, const Block& block) {
  Explanation explanation{.message = action + ' ' + relative_to(block, *fault.address),
                          .device = block.owner.device_index()};
  if (block.state == BlockState::freed) {
    explanation.advice = fault.actor == Fault::Actor::host
                             ? "Free the block after its last use."
                             : "Free the block after its last use, and wait for the work that uses it first.";
  } else if (fault.is_device_memory) {
    explanation.advice = "Copy the bytes to the host first, or allocate shared or host memory.";
  } else {
    explanation.advice = fault.actor == Fault::Actor::host
                             ? "Check the indices against the block's size."
                             : "Check the kernel's indices against the block's size.";
  }
  return explanation;
}

Explanation explain_outside_blocks(const Fault& fault, const std::string& subject,
                                   const std::string& action) {
  if (!fault.address) {
    return {.message = subject + " follows a pointer that is misaligned or no valid address",
            .advice = "Check that the pointer was set, and the indices."};
  }
  if (fault.system_argument) {
    return {.message = fmt::format(
                "{} gets ordinary host memory at {:#x} as argument {}, which the device cannot use", subject,
                *fault.address, *fault.system_argument),
            .details = {std::string(host_memory_detail)},
            .advice = std::string(host_memory_advice)};
  }
  Explanation explanation = explain_wild_address(*fault.address);
  explanation.message.insert(0, action + ' ');
  return explanation;
}

}  // namespace

std::string describe_briefly(const Block& block, bool is_freed) {
  const auto device = block.owner.device_index();
  return fmt::format("a {}{}-byte {} block{}", is_freed ? "freed " : "", block.range.size,
                     name_of(block.owner.kind), device ? fmt::format(" on device {}", *device) : "");
}

Explanation explain_wild_address(Address address) {
  if (address < null_region) {
    return {.message = fmt::format("through a null pointer, at address {:#x}", address),
            .advice = "Check that the pointer was set, and that its allocation succeeded."};
  }
  return {.message = fmt::format("at {:#x}, which is in no block", address),
          .advice = "Check that the pointer was set, and the indices."};
}

// An unrolled loop or a memset faults at many instructions, and is one bug.
StackId FaultFindings::first_stack_of_line(StackId stack) {
  std::string key;
  for (const snapshot::Frame& frame : diagnostics_.symbols.resolve(stack))
    key += (key.empty() && frame.file.empty() ? frame.function : line_key(frame)) + '\n';
  const LockGuard guard(lock_);
  return host_lines_.try_emplace(std::move(key), stack).first->second;
}

// A loop that runs on past one block meets the guards of others.
bool FaultFindings::is_new_on_host(const Origin& origin) {
  const auto identity = [](const Origin& one) { return std::tuple(one.at, one.freed_at, one.variant & 1); };
  const std::uint64_t test = diagnostics_.tests.current_number();
  const LockGuard guard(lock_);
  if (std::exchange(latest_test_, test) != test) latest_on_host_ = {};
  return identity(std::exchange(latest_on_host_, origin)) != identity(origin);
}

void FaultFindings::report(const Fault& fault, StackId host_stack) {
  std::optional<Block> block;
  if (fault.address && !fault.system_argument) {
    block = heap_.find(*fault.address);
    if (!block) block = heap_.find_gone(*fault.address);
    if (block && block->range.size == 0) block.reset();
  }
  const auto argument = fault.nearest_argument != 0 ? heap_.find(fault.nearest_argument) : std::nullopt;
  const Place place = place_of(fault, block);

  Origin origin{.id = id_of(fault, block), .other = StackId{fault.launch_site}};
  if (fault.actor == Fault::Actor::host) origin.at = first_stack_of_line(host_stack);
  if (fault.actor == Fault::Actor::kernel) origin.at = diagnostics_.stacks.store_named(kernel_stack(fault));
  if (const auto& named = block ? block : argument) {
    origin.allocated_at = named->allocated_at;
    origin.freed_at = named->freed_at;
  }
  const bool is_freed = origin.id == FindingId::use_after_free;
  origin.variant = static_cast<std::uint64_t>(fault.access) |
                   (is_freed ? 0 : static_cast<std::uint64_t>(place)) << 1 |
                   std::uint64_t{fault.system_argument ? *fault.system_argument + 1 : 0} << 4;
  // All lambdas of one function have the same readable name.
  origin.variant |= std::hash<std::string_view>{}(fault.kernel) << 20;
  if (fault.actor == Fault::Actor::host && !is_new_on_host(origin)) return;

  diagnostics_.findings.add(origin, [&] {
    std::optional<KernelOrigin> kernel;
    if (fault.actor == Fault::Actor::kernel)
      kernel.emplace(fault, diagnostics_.symbols.resolve(origin.other));
    const std::string subject = kernel                              ? kernel->subject()
                                : fault.actor == Fault::Actor::host ? "the host"
                                                                    : "a copy or fill";
    const std::string action = subject + (fault.access == guards::Access::read ? " reads" : " writes");
    Explanation explanation =
        block ? explain_in_block(fault, action, *block) : explain_outside_blocks(fault, subject, action);
    if (!block && argument) {
      explanation.details.push_back(
          fmt::format("That is {}, which the kernel was given.", relative_to(*argument, *fault.address)));
      explanation.device = argument->owner.device_index();
    }
    if (fault.is_device_memory)
      explanation.details.emplace_back(
          "The host cannot touch device memory: the program gets SIGSEGV, as with a GPU.");
    if (const auto& named = block ? block : argument) explanation.block = named->range.base;
    explanation.is_advice_final = true;
    if (kernel) kernel->complete(explanation, is_freed ? Mistake::stale_use : kernel->stray_access());
    return explanation;
  });
}

}  // namespace zemem
