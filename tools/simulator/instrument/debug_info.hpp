// Follows a module's debug information while the module is read, to give each instruction its source line.
// It knows OpenCL.DebugInfo.100, its forerunner, and the NonSemantic.Shader.DebugInfo sets that DPC++ writes.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

class DebugInfo {
 public:
  explicit DebugInfo(const Module& module) : module_(module) {}

  // True if the instruction is debug information, and so has no place in the module.
  bool take(const Instruction& instruction);
  // A line ends with its block.
  void start_block();
  // Of the instruction that is being read. Null if it has none.
  Line line();
  // The variables that have got a name since the last call.
  std::map<Id, std::string> take_variable_names();

 private:
  enum class Dialect : std::uint8_t { literal_numbers, constant_numbers, with_columns, other };
  struct Record {
    Dialect dialect;
    std::uint32_t kind;
    Words operands;

    // 0 if it has too few.
    std::uint32_t operator[](std::size_t index) const {
      return index < operands.size() ? operands[index] : 0;
    }
  };

  void take_record(Id id, Record record);
  const Record* find(Id id, std::uint32_t kind) const;
  SharedText text(Id string_or_source) const;
  std::uint32_t number(const Record& record, std::size_t index) const;
  Line line_in(Id scope, SharedText file, std::uint32_t line_number, Id inlined_at, std::size_t depth);

  const Module& module_;
  std::unordered_map<Id, Dialect> sets_;
  std::unordered_map<Id, SharedText> strings_;
  std::unordered_map<Id, Record> records_;
  std::unordered_map<Id, Line> callers_;
  std::map<Id, std::string> variable_names_;
  Id scope_ = 0;
  Id inlined_at_ = 0;
  SharedText file_;
  std::uint32_t line_number_ = 0;
};

}  // namespace zemem::sim::ir
