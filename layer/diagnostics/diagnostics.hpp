// What the rest of the layer needs in order to tell the user something: the log, call stacks and findings.
#pragma once

#include "diagnostics/block_labels.hpp"
#include "diagnostics/findings.hpp"
#include "diagnostics/retried_failures.hpp"
#include "diagnostics/runtime_blocks.hpp"
#include "diagnostics/sycl_runtime.hpp"
#include "diagnostics/test_cases.hpp"
#include "support/best_effort.hpp"

namespace zemem {

struct Diagnostics {
  explicit Diagnostics(const Settings& chosen) : settings(chosen) {}

  // For each block that the program gets outside the fast paths. Does not throw.
  void on_allocation(Range block, bool is_host_accessible, StackId stack) {
    best_effort([&] {
      retries.on_success(block.size);
      runtimes.on_allocation(block.size, stack);
      labels.on_allocation(block, is_host_accessible, stack);
    });
  }

  // The caller's stack, for a command that it submits. A later error of the command finds its test by it.
  StackId capture_submission() { return tests.note_submission(stacks.capture(), stacks); }

  const Settings& settings;
  TestCases& tests = test_cases();
  Log log{settings};
  RunLog run_log{log};
  StackDepot stacks{settings, log};
  Symbolizer symbols{stacks};
  RuntimeBlocks runtimes{settings, log, run_log, stacks, symbols};
  SyclRuntime sycl{runtimes, symbols};
  BlockLabels labels{runtimes};
  Findings findings{settings, log, run_log, symbols, labels, tests};
  RetriedFailures retries{log, stacks, symbols, findings};
};

}  // namespace zemem
