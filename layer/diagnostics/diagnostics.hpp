// What the rest of the layer needs in order to tell the user something: the log, call stacks and findings.
#pragma once

#include "diagnostics/findings.hpp"
#include "diagnostics/sycl_runtime.hpp"

namespace zemem {

struct Diagnostics {
  explicit Diagnostics(const Settings& chosen) : settings(chosen) {}

  const Settings& settings;
  Log log{settings};
  RunLog run_log{log};
  StackDepot stacks{settings, log};
  Symbolizer symbols{stacks};
  Findings findings{settings, log, run_log, symbols};
  SyclRuntime sycl{settings, log, stacks, symbols};
};

}  // namespace zemem
