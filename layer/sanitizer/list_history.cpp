#include "sanitizer/list_history.hpp"

namespace zemem {

void report_stale_argument(std::string_view function, const Block& block, StackId recorded_at,
                           Diagnostics& diagnostics) {
  if (diagnostics.sycl.has_freed_by_itself(block.freed_at)) return;
  diagnostics.findings.add(
      {FindingId::stale_argument, diagnostics.stacks.capture(), block.freed_at, block.allocated_at, 0,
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

bool ListHistory::check(std::string_view function, Diagnostics& diagnostics) const {
  bool may_run = true;
  for (const auto& entry : references_) {
    const Reference& reference = entry.second;
    if (!reference.token->is_freed) continue;
    Block block = reference.block;
    block.freed_at = reference.token->freed_at.get();
    if (reference.role == Role::argument) {
      report_stale_argument(function, block, reference.recorded_at, diagnostics);
      continue;
    }
    may_run = false;
    diagnostics.findings.add(
        {FindingId::use_after_free, diagnostics.stacks.capture(), block.freed_at, block.allocated_at, 0,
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
