// The one place that turns the check mode into what each part of the layer is to do.
#pragma once

#include "settings/settings.hpp"

namespace zemem {

// `has_pooling_runtime` tells whether the process has SYCL or OpenMP.
inline CheckOptions choose_check_options(const Settings& settings, bool has_pooling_runtime) {
  const bool is_full = settings.check == CheckMode::full;
  const bool has_guards_by_name = settings.guard == GuardMode::after || settings.guard == GuardMode::before;
  const KernelCheckSet in_kernels = settings.kernel_checks.value_or(KernelCheckSet{.bounds = is_full});
  // A kernel's pointer tells its block only if blocks have gaps between them, and freed ones are not reused
  // at once.
  const bool pads_blocks = is_full || has_guards_by_name || in_kernels.bounds;
  CheckOptions options{.name = settings.check == CheckMode::off ? "no"
                               : is_full                        ? "full"
                                                                : "basic",
                       .finds_mistakes = settings.check != CheckMode::off,
                       .follows_every_use = is_full,
                       .leaks_are_errors = is_full,
                       .pads_blocks = pads_blocks,
                       .follows_order = is_full || in_kernels.order,
                       .wants_guards = pads_blocks && settings.guard != GuardMode::off,
                       .in_kernels = in_kernels};
  // Each block costs such a runtime far more than a stack does.
  options.gives_every_block_a_stack =
      options.pads_blocks || settings.fill != FillMode::none ||
      (has_pooling_runtime && (settings.has_testing_flag() || !settings.report.empty()));
  return options;
}

}  // namespace zemem
