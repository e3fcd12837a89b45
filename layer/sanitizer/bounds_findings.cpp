#include "sanitizer/bounds_findings.hpp"

#include "format/function_name.hpp"
#include "format/kernel_name.hpp"
#include "format/user_frame.hpp"
#include "sanitizer/fault_findings.hpp"
#include "sanitizer/kernel_origin.hpp"
#include "sanitizer/shadow_findings.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

using guards::CheckedAccess;
using guards::Memory;
using Target = BoundsFindings::Target;

FindingId id_of(const Target& target) {
  if (target.access.problem != guards::Problem::bad_address) return id_of_problem(target.access.problem);
  if (target.is_freed) return FindingId::use_after_free;
  if (target.access.memory == Memory::unknown || target.access.memory == Memory::system)
    return FindingId::wild_access;
  return target.access.broken_alignment != 0 ? FindingId::misaligned : FindingId::out_of_bounds;
}

// Compilers put a function's name before a variable's, and a suffix after it. SYCL passes an accessor as
// _arg_NAME.
std::string name_in_source(std::string_view symbol) {
  const std::string whole =
      demangled(symbol.substr(0, symbol.starts_with("_Z") ? symbol.find('.') : symbol.size()));
  std::string_view name = whole;
  if (const std::size_t scope = name.rfind("::"); scope != std::string_view::npos)
    name.remove_prefix(scope + 2);
  if (name.starts_with("_arg_")) name.remove_prefix(std::string_view("_arg_").size());
  const bool is_made_up =
      name.starts_with("__") || name.starts_with("WGLocalMem") || contains_any(name, {".tmp"});
  for (const std::string_view suffix : {".i", ".ascast", ".addr", ".sroa"}) {
    for (std::size_t at = name.find(suffix); at != std::string_view::npos; at = name.find(suffix, at + 1)) {
      const std::string_view rest = name.substr(at + suffix.size());
      if (rest.empty() || rest[0] == '.' || std::isdigit(static_cast<unsigned char>(rest[0])) != 0)
        name = name.substr(0, at);
    }
  }
  return is_made_up ? "" : printable(name.substr(name.rfind('.') + 1));
}

std::string describe_object(const Target& target) {
  if (target.inner) return describe(*target.inner);
  if (target.block) return describe_briefly(*target.block, target.is_freed);
  const CheckedAccess& access = target.access;
  if (access.memory == Memory::block)
    return fmt::format("{} of imported or mapped memory", counted(access.object.size, "byte"));
  const std::string name = name_in_source(access.name);
  return fmt::format("{}a {}-byte {}", name.empty() ? "" : name + ", ", access.object.size,
                     access.memory == Memory::local      ? "array in local memory"
                     : access.memory == Memory::private_ ? "variable in private memory"
                                                         : "variable of the module");
}

// SYCL counts its dimensions the other way round, so the names are Level Zero's.
std::string describe_work_item(const CheckedAccess& access) {
  const auto [x, y, z] = access.work_item;
  if (y == 0 && z == 0) return std::to_string(x);
  return fmt::format("x={} y={}{}", x, y, z != 0 ? fmt::format(" z={}", z) : "");
}

// The message is what follows "kernel K reads 4 bytes".
Explanation explain_access(FindingId id, const Target& target) {
  const CheckedAccess& access = target.access;
  if (id == FindingId::wild_access && access.memory == Memory::system) {
    return {.message = fmt::format("of ordinary host memory at {:#x}", target.address),
            .details = {std::string(host_memory_detail)},
            .advice = std::string(host_memory_advice)};
  }
  if (id == FindingId::wild_access) return explain_wild_address(target.address);
  Explanation explanation{.message =
                              fmt::format("at offset {} of {}", access.offset, describe_object(target))};
  if (target.block && target.inner)
    explanation.details.push_back(describe_position(*target.inner, *target.block));
  if (id == FindingId::use_after_free) {
    explanation.advice = "Free the block after its last use, and wait for the work that uses it first.";
  } else if (id == FindingId::misaligned) {
    explanation.details.push_back(fmt::format(
        "Its type needs an address that is a multiple of {}. A GPU may touch other bytes instead.",
        access.broken_alignment));
    explanation.advice =
        "Pad each row to that alignment, or use vec::load or vload, which need only the element's.";
  } else if (const auto meant = unwrapped_offset(access)) {
    explanation.details.push_back(
        fmt::format("That looks like a 32-bit overflow: without it, the offset would be {}.", *meant));
    explanation.advice =
        *meant < 0 ? "Check for an unsigned index that goes below zero." : "Compute the index in 64 bits.";
  } else {
    explanation.advice = fmt::format("Check the kernel's indices against the {}'s size.",
                                     access.memory == Memory::block ? "block" : "array");
  }
  return explanation;
}

// A runtime's advice speaks of its blocks and their sizes. A library's also fits whatever else its kernel
// does.
std::optional<Mistake> mistake_of(FindingId id, const Target& target, const KernelOrigin& kernel) {
  if (id == FindingId::use_after_free) return Mistake::stale_use;
  const bool is_about_size = id == FindingId::out_of_bounds && target.access.memory == Memory::block;
  return is_about_size || id == FindingId::wild_access || kernel.author != nullptr
             ? std::optional(kernel.stray_access())
             : std::nullopt;
}

// Users meet such a bug in their first correct programs, and a suppression by line would hide their own.
std::optional<std::string> advice_for_known_bug(const KernelOrigin& kernel, const Target& target) {
  if (kernel.author == nullptr || target.access.memory != Memory::local ||
      id_of(target) != FindingId::out_of_bounds)
    return std::nullopt;
  for (const std::string_view name : kernel.author->kernels_that_overrun_local_memory) {
    if (readable_kernel_name(kernel.kernel).starts_with(name))
      return fmt::format(
          "This is a known bug in {}, and none of yours. Put the line 'out-of-bounds:{}' in a file, and name "
          "that with --suppressions.",
          kernel.author->name, name);
  }
  return std::nullopt;
}

// Nothing that the user passes or could change has a part in such a read.
bool is_librarys_read_ahead(const guards::Fault& fault, const Target& target, Symbolizer& symbols) {
  if (fault.access != guards::Access::read || id_of(target) != FindingId::out_of_bounds || !target.block)
    return false;
  const Framework* author = KernelOrigin(fault, symbols.resolve(StackId{fault.launch_site})).author;
  const Bytes last_past_end = target.address + target.access.size - 1 - target.block->range.end();
  if (author == nullptr || last_past_end >= author->read_ahead) return false;
  const snapshot::Stack allocation = symbols.resolve(target.block->allocated_at);
  const std::vector<FrameOwner> owners = owners_of(allocation);
  const auto allocator = std::ranges::find_if(owners, [](const FrameOwner& owner) {
    return owner.framework == nullptr || owner.framework->kind == Framework::Kind::library;
  });
  return allocator != owners.end() && allocator->belongs_to(*author);
}

}  // namespace

std::optional<std::int64_t> unwrapped_offset(const CheckedAccess& access) {
  constexpr auto near = static_cast<std::int64_t>(1 * MiB);
  const auto size = static_cast<std::int64_t>(access.object.size);
  if (access.offset >= -near && access.offset <= size + near) return std::nullopt;
  // The index counts elements, which are most often as large as the access.
  for (const Bytes element :
       {std::min(access.size, 1 * MiB), Bytes{1}, Bytes{2}, Bytes{4}, Bytes{8}, Bytes{16}}) {
    const auto wrap = static_cast<std::int64_t>(element << 32);
    const std::int64_t meant = access.offset > 0 ? access.offset - wrap : access.offset + wrap;
    if (access.offset > 0 ? meant < 0 && meant >= -near
                          : meant >= wrap / 2 && meant < std::max(size, wrap / 2 + near))
      return meant;
  }
  return std::nullopt;
}

Target BoundsFindings::find_target(const guards::Fault& fault, const CheckedAccess& access) {
  Target target{access, access.object.base + static_cast<Address>(access.offset)};
  if (access.memory == Memory::unknown || access.memory == Memory::system)
    target.address = fault.address.value_or(0);
  if (access.memory != Memory::block) return target;
  const auto is_it = [&](const std::optional<Block>& block) {
    return block && block->range.covers(access.object);
  };
  if (const auto held = heap_.find(access.object.base); is_it(held)) {
    target.block = held;
    target.is_freed = held->is_closed;
  } else if (const auto gone = heap_.find_gone(access.object.base); is_it(gone)) {
    target.block = gone;
    // Otherwise it may have been live when the kernel started.
    target.is_freed = gone->range.covers({target.address, access.size}) && access.broken_alignment == 0 &&
                      gone->range.size == access.object.size;
  } else {
    return target;
  }
  if (!target.is_freed) target.inner = carved_.find_by_reach(access.object, *target.block, target.address);
  target.access.object = target.inner ? target.inner->range : target.block->range;
  target.access.offset = static_cast<std::int64_t>(target.address - target.access.object.base);
  return target;
}

// The compiler may have made several accesses of one line.
bool BoundsFindings::is_new_in_launch(std::uint64_t launch, const Origin& origin) {
  const LockGuard guard(lock_);
  if (std::exchange(latest_launch_, launch) != launch) origins_.clear();
  return origins_.insert(origin).second;
}

// False if it is no finding.
bool BoundsFindings::complete_shadow_origin(const guards::Fault& fault, const Target& target,
                                            Origin& origin) {
  const CheckedAccess& access = target.access;
  if (access.memory == Memory::block && (!target.block || target.is_freed)) return false;
  if (!access.other.frames.empty()) {
    origin.freed_at = diagnostics_.stacks.store_named(
        kernel_stack({.kernel = fault.kernel, .frames = access.other.frames}));
    // Each of two lines may come first, and that is one race.
    const LockGuard guard(lock_);
    if (racing_lines_.contains({origin.freed_at, origin.at}) && origin.at != origin.freed_at) return false;
    racing_lines_.emplace(origin.at, origin.freed_at);
    origin.variant = 0;
  }
  return !KernelOrigin(fault, diagnostics_.symbols.resolve(origin.other)).is_written_for_hardware();
}

void BoundsFindings::report(const guards::Fault& fault, const CheckedAccess& access) {
  const Target target = find_target(fault, access);
  const std::vector<SourceLocation> frames = kernel_stack(fault);
  const bool lacks_lines = frames.front().file.empty();
  Origin origin{
      .id = id_of(target),
      .at = diagnostics_.stacks.store_named(frames),
      .variant = static_cast<std::uint64_t>(fault.access) | static_cast<std::uint64_t>(access.memory) << 1,
      .other = StackId{fault.launch_site}};
  if (origin.id == FindingId::misaligned && target.block && target.block->is_guarded) {
    // Without its guard the block would have started at a multiple of any type's alignment.
    if ((target.address - target.block->range.base) % access.broken_alignment == 0) return;
  }
  if (target.block) origin.allocated_at = target.inner ? target.inner->carved_at : target.block->allocated_at;
  if (target.block && target.is_freed) origin.freed_at = target.block->freed_at;
  const bool is_about_address = access.problem == guards::Problem::bad_address;
  if (!is_about_address && !complete_shadow_origin(fault, target, origin)) return;
  // All lambdas of one function have the same readable name.
  if (lacks_lines) origin.variant |= std::hash<std::string_view>{}(fault.kernel) << 8;
  if (!is_new_in_launch(fault.launch, origin) || is_librarys_read_ahead(fault, target, diagnostics_.symbols))
    return;

  diagnostics_.findings.add(origin, [&] {
    const KernelOrigin kernel(fault, diagnostics_.symbols.resolve(origin.other));
    Explanation explanation;
    bool has_remedy = true;
    if (is_about_address) {
      explanation = explain_access(origin.id, target);
      explanation.message =
          fmt::format("{} {} {} {}, in work item {}", kernel.subject(),
                      fault.access == guards::Access::read ? "reads" : "writes", counted(access.size, "byte"),
                      explanation.message, describe_work_item(access));
      has_remedy = kernel.complete(explanation, mistake_of(origin.id, target, kernel));
    } else {
      explanation = explain_shadow_problem(kernel, fault.access, target.access, describe_object(target));
      const bool is_of_block = access.memory == Memory::block;
      kernel.complete(explanation, is_of_block ? std::optional(Mistake::unset_read) : std::nullopt);
    }
    if (target.block && origin.id != FindingId::wild_access) {
      explanation.device = target.block->owner.device_index();
      explanation.block = target.block->range.base;
    }
    // The user of a library's binary cannot compile its kernels.
    if (lacks_lines && (kernel.author == nullptr || !has_remedy))
      explanation.advice += " Compile the kernel with -g to see its line.";
    if (auto advice = advice_for_known_bug(kernel, target)) explanation.advice = std::move(*advice);
    return explanation;
  });
}

}  // namespace zemem
