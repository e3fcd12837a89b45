// The parts through which every later folder speaks.
#pragma once

#include "diagnostics/diagnostics.hpp"
#include "telemetry/site_peaks.hpp"
#include "telemetry/timeline.hpp"

namespace zemem {

struct Reporting : Diagnostics {
  explicit Reporting(const Settings& chosen) : Diagnostics(chosen) {
    findings.set_listener([this](auto title, auto message) { timeline.add_finding(title, message); });
  }

  Timeline timeline{settings, log};
  SitePeaks site_peaks;
};

}  // namespace zemem
