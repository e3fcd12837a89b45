#include "sanitizer/order_findings.hpp"

#include "diagnostics/remedies.hpp"
#include "sanitizer/fault_findings.hpp"
#include "sanitizer/kernel_origin.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

std::string_view verb_of(const ByteUse& use) {
  return use.access == guards::Access::read ? "reads" : "writes";
}

std::string_view noun_of(const Party& party) {
  if (party.kind == Party::Kind::kernel) return "kernel";
  if (contains_any(party.name, {"Copy"})) return "copy";
  return contains_any(party.name, {"Fill"}) ? "fill" : "command";
}

// For "kernel K" or "dpnp's kernel K".
std::string as_unfinished(std::string kernel) {
  const std::size_t noun = kernel.find("kernel ");
  return kernel.insert(noun, noun == 0 ? "the unfinished " : "unfinished ");
}

std::string label_of(const Party& party) {
  return party.kind == Party::Kind::kernel ? "launched at" : fmt::format("{} submitted at", noun_of(party));
}

}  // namespace

std::string OrderFindings::subject_of(const Party& party) {
  if (party.kind == Party::Kind::host) return "the host";
  if (party.kind != Party::Kind::kernel) return fmt::format("a {}", noun_of(party));
  return KernelOrigin({.kernel = party.name}, diagnostics_.symbols.resolve(party.submitted_at)).subject();
}

StackId OrderFindings::line_of(const Party& party, const ByteUse& use) {
  if (party.kind != Party::Kind::kernel)
    return party.kind == Party::Kind::command ? party.submitted_at : use.line;
  return diagnostics_.stacks.store_named(kernel_stack({.kernel = party.name, .frames = use.frames}));
}

std::string OrderFindings::advice_for(Mistake mistake, StackId stack, std::string_view usual) {
  return remedy_for(mistake, diagnostics_.symbols.resolve(stack)).value_or(std::string(usual));
}

void OrderFindings::report(const Conflict& conflict) {
  if (conflict.later.freed) return report_free(conflict, *conflict.later.freed);
  if (conflict.is_changed_source) return report_changed_source(conflict);
  const Party& earlier = conflict.earlier;
  const Party& later = conflict.later;
  const Address address = std::max(conflict.earlier_use.range.base, conflict.later_use.range.base);
  const std::optional<Block> block = find_block_(address);
  const bool is_by_kernel = later.kind == Party::Kind::kernel;
  const Origin origin{.id = FindingId::missing_wait,
                      .at = line_of(later, conflict.later_use),
                      .freed_at = earlier.submitted_at,
                      .allocated_at = block ? block->allocated_at : StackId::none,
                      .other = is_by_kernel ? later.submitted_at : StackId::none};
  diagnostics_.findings.add(origin, [&] {
    const bool is_by_host = later.kind == Party::Kind::host;
    Explanation explanation{
        .message = fmt::format(
            "{} {} {} that {} {}", subject_of(later), verb_of(conflict.later_use),
            block ? describe_briefly(*block, false) : fmt::format("memory at {:#x}", address),
            earlier.kind == Party::Kind::kernel ? as_unfinished(subject_of(earlier))
                                                : fmt::format("an unfinished {}", noun_of(earlier)),
            verb_of(conflict.earlier_use)),
        .advice =
            is_by_host
                ? advice_for(Mistake::early_host_access, earlier.submitted_at,
                             "Wait for the command's event, list or queue before the host uses its results.")
                : advice_for(Mistake::unordered_commands, later.submitted_at,
                             "Nothing orders the two. Let the later one wait for the earlier one's event, or "
                             "use a barrier or an in-order list."),
        .other_label = "launched at",
        .is_advice_final = true,
        .freed_label = (earlier.kind == Party::Kind::kernel && is_by_kernel ? "earlier kernel " : "") +
                       label_of(earlier)};
    if (block) {
      explanation.device = block->owner.device_index();
      explanation.block = block->range.base;
      explanation.details.push_back(fmt::format("They meet at offset {}.", address - block->range.base));
    }
    const std::vector<SourceLocation> lines =
        kernel_stack({.kernel = earlier.name, .frames = conflict.earlier_use.frames});
    if (block && !lines.back().file.empty()) {
      explanation.details.back() += fmt::format(" The earlier kernel's access is at {}:{}.",
                                                printable(file_name(lines.back().file)), lines.back().line);
    }
    return explanation;
  });
}

void OrderFindings::report_free(const Conflict& conflict, const Block& block) {
  const Origin origin{.id = FindingId::freed_in_flight,
                      .at = conflict.later.submitted_at,
                      .allocated_at = block.allocated_at,
                      .other = conflict.earlier.submitted_at};
  diagnostics_.findings.add(origin, [&] {
    return Explanation{
        fmt::format("{} of a {}, which {} {}", conflict.later.name, describe(block),
                    subject_of(conflict.earlier), verb_of(conflict.earlier_use)),
        {"The program has not waited for that command, which need not have ended."},
        "Wait for the command first, or free with zeMemFreeExt and the deferred or blocking policy.",
        block.owner.device_index(),
        "appended at"};
  });
}

void OrderFindings::report_changed_source(const Conflict& conflict) {
  const StackId copy = conflict.earlier.submitted_at;
  diagnostics_.findings.add(
      {.id = FindingId::missing_wait, .at = copy, .variant = 1, .other = diagnostics_.stacks.capture()}, [&] {
        return Explanation{
            .message = fmt::format(
                "a copy reads {} of host memory that changed or went away before the program waited for it",
                counted(conflict.earlier_use.range.size, "byte")),
            .advice = advice_for(Mistake::short_lived_source, copy,
                                 "Keep the source alive and unchanged until the copy has been waited for."),
            .other_label = "waited for at",
            .is_advice_final = true};
      });
}

}  // namespace zemem
