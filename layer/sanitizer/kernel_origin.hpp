// Where a kernel's finding comes from: the kernel's own lines, and whose kernel it is.
#pragma once

#include "diagnostics/findings.hpp"
#include "frameworks/framework.hpp"
#include "support/simulator_guards.hpp"

namespace zemem {

// Innermost first, up to the kernel as its author wrote it. With no line information, only its name.
std::vector<SourceLocation> kernel_stack(const guards::Fault& fault);

struct KernelOrigin {
  KernelOrigin(const guards::Fault& fault, snapshot::Stack launched_at);

  // "dpnp's kernel reduction_seq<int, long>"
  std::string subject() const;
  // Adds what every finding about a kernel says of its launch. If a framework has advice for this mistake,
  // that replaces the explanation's own. Gives whether it did.
  bool complete(Explanation& explanation, std::optional<Mistake> mistake) const;
  // Whether it comes from a library whose kernels rely on how a GPU runs them, and that no user can mend.
  bool is_written_for_hardware() const;
  Mistake stray_access() const {
    return author != nullptr ? Mistake::librarys_kernel : Mistake::users_kernel;
  }

  std::string_view kernel;
  snapshot::Stack launch;
  // The library that the kernel came with, or null: the one in whose namespace it is, or else the one that
  // launched it.
  const Framework* author = nullptr;
};

}  // namespace zemem
