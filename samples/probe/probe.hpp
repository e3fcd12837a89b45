// What the probe is asked to do, and what it learns about one kind of memory.
#pragma once

#include <optional>
#include <vector>

#include "probe/block.hpp"

namespace zemem::samples {

struct Request {
  std::optional<Bytes> size;  // without one, the largest is searched for
  std::uint64_t device = 0;
  std::vector<Kind> kinds;
  Limits limits = Limits::standard;
  bool verify = false;
  bool json = false;
};

struct Answer {
  Kind kind;
  Bytes size = 0;  // the one asked for, or the largest found
  ze_result_t result = ZE_RESULT_SUCCESS;
  unsigned tries = 1;
  Verification verification;

  bool ok() const {
    return result == ZE_RESULT_SUCCESS && verification.outcome != Verification::Outcome::failed;
  }
};

// Prints the answers, and returns whether all are good.
bool run_probe(const Request& request);

}  // namespace zemem::samples
