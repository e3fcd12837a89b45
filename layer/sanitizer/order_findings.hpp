// The findings about two accesses that nothing orders.
#pragma once

#include "diagnostics/diagnostics.hpp"
#include "frameworks/framework.hpp"
#include "sanitizer/byte_uses.hpp"
#include "work/work_model.hpp"

namespace zemem {

class OrderFindings {
 public:
  // In the heap of any driver.
  using FindBlock = std::function<std::optional<Block>(Address)>;

  OrderFindings(Diagnostics& diagnostics, FindBlock find_block)
      : diagnostics_(diagnostics), find_block_(std::move(find_block)) {}

  void report(const Conflict& conflict);

 private:
  void report_free(const Conflict& conflict, const Block& block);
  void report_changed_source(const Conflict& conflict);
  StackId line_of(const Party& party, const ByteUse& use);
  std::string subject_of(const Party& party);
  std::string advice_for(Mistake mistake, StackId stack, std::string_view usual);

  Diagnostics& diagnostics_;
  FindBlock find_block_;
};

}  // namespace zemem
