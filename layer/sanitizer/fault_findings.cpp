#include "sanitizer/fault_findings.hpp"

#include "diagnostics/remedies.hpp"
#include "format/block_purpose.hpp"
#include "format/kernel_name.hpp"
#include "format/source_lines.hpp"
#include "frameworks/table.hpp"
#include "support/text.hpp"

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
  const auto device = block.owner.device_index();
  const std::string what = fmt::format(
      "a {}{}-byte {} block{}", block.state == BlockState::freed ? "freed " : "", block.range.size,
      name_of(block.owner.kind), device ? fmt::format(" on device {}", *device) : "");
  if (block.range.contains(address))
    return fmt::format("at offset {} of {}", address - block.range.base, what);
  if (address < block.range.base)
    return fmt::format("{} before the start of {}", counted(block.range.base - address, "byte"), what);
  return fmt::format("{} past the end of {}", counted(address - block.range.end(), "byte"), what);
}

// The library that the kernel came with: the one in whose namespace it is, or else the one that launched it.
const Framework* author_of(const Fault& fault, const snapshot::Stack& launch) {
  if (fault.actor != Fault::Actor::kernel) return nullptr;
  if (const Framework* author = author_of_kernel(whole_kernel_name(fault.kernel))) return author;
  const std::vector<FrameOwner> owners = owners_of(launch);
  for (const FrameOwner& owner : called_by_user(owners)) {
    if (owner.framework->kind == Framework::Kind::library && !owner.framework->runs_users_kernels)
      return owner.framework;
  }
  return nullptr;
}

std::string subject_of(const Fault& fault, const Framework* author) {
  if (fault.actor != Fault::Actor::kernel)
    return fault.actor == Fault::Actor::host ? "the host" : "a copy or fill";
  return fmt::format("{}kernel {}", author != nullptr ? fmt::format("{}'s ", author->name) : "",
                     printable(readable_kernel_name(fault.kernel)));
}

// The runtime that launched the kernel later than the program submitted it, or null.
const Framework* late_launcher(const snapshot::Stack& launch) {
  const std::vector<FrameOwner> owners = owners_of(launch);
  const auto* found = std::ranges::find_if(frameworks::all, [&](const Framework* framework) {
    return has_call(launch, owners, *framework, framework->late_launch_calls);
  });
  return found == frameworks::all.end() ? nullptr : *found;
}

Mistake mistake_of(FindingId id, const Fault& fault, const Framework* author) {
  if (id == FindingId::use_after_free) return Mistake::stale_use;
  if (fault.actor == Fault::Actor::command) return Mistake::bad_copy;
  return author != nullptr ? Mistake::librarys_kernel : Mistake::users_kernel;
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

Explanation explain_outside_blocks(const Fault& fault, const std::string& subject, const std::string& action,
                                   Place place) {
  if (!fault.address) {
    return {.message = action + " through a pointer that is no valid address",
            .advice = "Check that the pointer was set, and the indices."};
  }
  if (fault.system_argument) {
    return {
        .message =
            fmt::format("{} gets ordinary host memory at {:#x} as argument {}, which the device cannot use",
                        subject, *fault.address, *fault.system_argument),
        .details = {"It is from malloc or new, or is a variable. The simulator can reach it, but on a GPU "
                    "any access to it faults."},
        .advice = "Allocate it with sycl::malloc_shared or zeMemAllocShared, or copy it to a device block."};
  }
  if (place == Place::null) {
    return {.message = fmt::format("{} through a null pointer, at address {:#x}", action, *fault.address),
            .advice = "Check that the pointer was set, and that its allocation succeeded."};
  }
  return {.message = fmt::format("{} at {:#x}, which is in no block", action, *fault.address),
          .advice = "Check that the pointer was set, and the indices."};
}

}  // namespace

// The compiler may have made several instructions of one line, and one of them may have faulted only once the
// kernel was far from its block.
bool FaultFindings::is_new_in_launch(const Fault& fault, const Origin& origin, bool is_near_argument) {
  if (fault.launch == 0) return true;
  const LockGuard guard(lock_);
  if (std::exchange(latest_launch_, fault.launch) != fault.launch) {
    origins_.clear();
    lines_.clear();
  }
  const bool is_new_line = lines_.emplace(origin.at, fault.access).second;
  return origins_.insert(origin).second && (is_new_line || is_near_argument);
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
  const LockGuard guard(lock_);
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
  bool lacks_lines = false;
  if (fault.actor == Fault::Actor::host) {
    origin.at = first_stack_of_line(host_stack);
  } else if (fault.actor == Fault::Actor::kernel) {
    const std::vector<SourceLocation> frames = {{whole_kernel_name(fault.kernel)}};
    lacks_lines = !fault.frames.empty() && frames.front().file.empty();
    origin.at = diagnostics_.stacks.store_named(frames);
  }
  if (const auto& named = block ? block : argument) {
    origin.allocated_at = named->allocated_at;
    origin.freed_at = named->freed_at;
  }
  const bool is_freed = origin.id == FindingId::use_after_free;
  origin.variant = static_cast<std::uint64_t>(fault.access) |
                   (is_freed ? 0 : static_cast<std::uint64_t>(place)) << 1 |
                   std::uint64_t{fault.system_argument ? *fault.system_argument + 1 : 0} << 4;
  // All lambdas of one function have the same readable name.
  if (lacks_lines || fault.frames.empty())
    origin.variant |= std::hash<std::string_view>{}(fault.kernel) << 20;
  if (fault.actor == Fault::Actor::host && !is_new_on_host(origin)) return;
  const bool is_near_argument = block && argument && block->range.base == argument->range.base;
  if (!is_new_in_launch(fault, origin, is_near_argument || fault.system_argument || lacks_lines)) return;

  diagnostics_.findings.add(origin, [&] {
    const snapshot::Stack launch = diagnostics_.symbols.resolve(origin.other);
    const Framework* author = author_of(fault, launch);
    const std::string subject = subject_of(fault, author);
    const std::string action = subject + (fault.access == guards::Access::read ? " reads" : " writes");
    Explanation explanation = block ? explain_in_block(fault, action, *block)
                                    : explain_outside_blocks(fault, subject, action, place);
    explanation.other_label = "launched at";
    if (!block && argument) {
      explanation.details.push_back(
          fmt::format("That is {}, which the kernel was given.", relative_to(*argument, *fault.address)));
      explanation.device = argument->owner.device_index();
    }
    if (const Framework* runtime = late_launcher(launch)) {
      explanation.details.push_back(fmt::format(
          "{} held the kernel back, so it was submitted before the launch below.", runtime->name));
    }
    if (fault.is_device_memory)
      explanation.details.emplace_back(
          "The host cannot touch device memory: the program gets SIGSEGV, as with a GPU.");
    if (const auto& named = block ? block : argument) explanation.block = named->range.base;
    explanation.is_advice_final = true;
    const auto remedy = remedy_for(mistake_of(origin.id, fault, author), launch);
    if (remedy && fault.actor != Fault::Actor::host) explanation.advice = *remedy;
    // The user of a library's binary cannot compile its kernels.
    if (lacks_lines && (author == nullptr || !remedy))
      explanation.advice += " Compile the kernel with -g to see its line.";
    return explanation;
  });
}

}  // namespace zemem
