// The parts through which every later folder speaks.
#pragma once

#include "report/findings.hpp"
#include "report/site_peaks.hpp"

namespace zemem {

struct Reporting {
  explicit Reporting(const Settings& chosen) : settings(chosen) {}

  const Settings& settings;
  Log log{settings};
  StackDepot stacks;
  Symbolizer symbols{stacks};
  Timeline timeline{settings, log};
  Findings findings{settings, log, symbols, timeline};
  SitePeaks site_peaks;
};

}  // namespace zemem
