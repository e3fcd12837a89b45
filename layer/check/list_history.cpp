#include "check/list_history.hpp"

namespace zemem {

void report_stale_argument(std::string_view function, const BlockView& block, StackId recorded_at,
                           Reporting& reporting) {
  reporting.findings.add(
      {FindingId::stale_argument, reporting.stacks.capture(), block.freed_at, block.allocated_at, 0,
       recorded_at},
      [&] {
        return Explanation{
            fmt::format("{} runs a kernel with an argument that points into a freed {}", function,
                        describe(block)),
            {"That is harmless if the argument is a number, or if the kernel does not use it."},
            "Otherwise set the argument again, or free the block after the kernel has run.",
            block.owner.device_index(),
            "recorded at"};
      });
}

bool ListHistory::check(std::string_view function, Reporting& reporting) const {
  bool may_run = true;
  for (const auto& entry : references_) {
    const Reference& reference = entry.second;
    if (!reference.fate->is_freed) continue;
    BlockView block = reference.block;
    block.freed_at = reference.fate->freed_at.get();
    if (reference.role == Role::argument) {
      report_stale_argument(function, block, reference.recorded_at, reporting);
      continue;
    }
    may_run = false;
    reporting.findings.add(
        {FindingId::use_after_free, reporting.stacks.capture(), block.freed_at, block.allocated_at, 0,
         reference.recorded_at},
        [&] {
          return Explanation{fmt::format("{} runs a list whose {} names a {}, freed since then", function,
                                         reference.function, describe(block)),
                             {"The call is refused: ZE_RESULT_ERROR_INVALID_ARGUMENT."},
                             "Free the block after the list has run for the last time, or reset the list.",
                             block.owner.device_index(),
                             "recorded at"};
        });
  }
  return may_run;
}

}  // namespace zemem
