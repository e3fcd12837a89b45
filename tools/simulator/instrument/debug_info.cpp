#include "simulator/instrument/debug_info.hpp"

#include <utility>

namespace zemem::sim::ir {
namespace {

// The sets share these numbers.
enum DebugRecord : std::uint8_t {
  debug_function = 20,
  debug_lexical_block = 21,
  debug_discriminator = 22,
  debug_scope = 23,
  debug_no_scope = 24,
  debug_inlined_at = 25,
  debug_local_variable = 26,
  debug_declare = 28,
  debug_source = 35,
  debug_line = 103,
  debug_no_line = 104,
};

// This also ends a cycle in a damaged module.
constexpr std::size_t deepest_scope = 64;

}  // namespace

bool DebugInfo::take(const Instruction& instruction) {
  switch (instruction.opcode) {
    case spv::OpString:
      strings_[instruction.result] = std::make_shared<std::string>(text_in(instruction.operands));
      return true;
    case spv::OpLine:
      file_ = text(instruction[0]);
      line_number_ = instruction[1];
      return true;
    case spv::OpNoLine:
      line_number_ = 0;
      return true;
    case spv::OpExtInstImport: {
      const std::string name = text_in(instruction.operands);
      Dialect dialect = Dialect::other;
      if (name == "OpenCL.DebugInfo.100" || name == "SPIRV.debug") dialect = Dialect::literal_numbers;
      if (name == "NonSemantic.Shader.DebugInfo.100") dialect = Dialect::constant_numbers;
      if (name == "NonSemantic.Shader.DebugInfo.200") dialect = Dialect::with_columns;
      if (dialect == Dialect::other && !name.starts_with("NonSemantic.")) return false;
      sets_[instruction.result] = dialect;
      return true;
    }
    case spv::OpExtInst: {
      const auto set = sets_.find(instruction[0]);
      if (set == sets_.end()) return false;
      const std::uint32_t kind = instruction[1];
      if (set->second != Dialect::other) {
        take_record(instruction.result,
                    {set->second, kind, {instruction.operands.begin() + 2, instruction.operands.end()}});
      }
      return true;
    }
    default:
      return false;
  }
}

void DebugInfo::take_record(Id id, Record record) {
  switch (record.kind) {
    case debug_scope:
      scope_ = record[0];
      inlined_at_ = record[1];
      break;
    case debug_no_scope:
      scope_ = 0;
      break;
    case debug_line:
      file_ = text(record[0]);
      line_number_ = number(record, 1);
      break;
    case debug_no_line:
      line_number_ = 0;
      break;
    case debug_declare:
      if (const Record* variable = find(record[0], debug_local_variable)) {
        if (const SharedText name = text((*variable)[0])) variable_names_.emplace(record[1], *name);
      }
      break;
    case debug_function:
    case debug_lexical_block:
    case debug_discriminator:
    case debug_inlined_at:
    case debug_local_variable:
    case debug_source:
      records_.emplace(id, std::move(record));
      break;
    default:
      break;
  }
}

void DebugInfo::start_block() { scope_ = 0; }

// Outside any scope the latest line is that of an earlier instruction.
Line DebugInfo::line() {
  return scope_ != 0 ? line_in(scope_, file_, line_number_, inlined_at_, 0) : nullptr;
}

std::map<Id, std::string> DebugInfo::take_variable_names() { return std::exchange(variable_names_, {}); }

const DebugInfo::Record* DebugInfo::find(Id id, std::uint32_t kind) const {
  const auto found = records_.find(id);
  return found != records_.end() && found->second.kind == kind ? &found->second : nullptr;
}

SharedText DebugInfo::text(Id string_or_source) const {
  const Record* source = find(string_or_source, debug_source);
  const auto found = strings_.find(source != nullptr ? (*source)[0] : string_or_source);
  return found == strings_.end() || found->second->empty() ? nullptr : found->second;
}

std::uint32_t DebugInfo::number(const Record& record, std::size_t index) const {
  if (record.dialect == Dialect::literal_numbers) return record[index];
  return static_cast<std::uint32_t>(module_.number(record[index]).value_or(0));
}

// Without a file, it takes that of the innermost scope that names one.
Line DebugInfo::line_in(Id scope, SharedText file, std::uint32_t line_number, Id inlined_at,
                        std::size_t depth) {
  SourceLine line{.file = std::move(file), .number = line_number};
  for (std::size_t level = 0; level < deepest_scope && records_.contains(scope); ++level) {
    const Record& record = records_.at(scope);
    if (!line.file) line.file = text(record[record.kind == debug_function ? 2 : 0]);
    if (record.kind == debug_function) {
      const SharedText mangled_name = text(record[6]);
      line.function = mangled_name ? mangled_name : text(record[0]);
      break;
    }
    scope = record[record.kind == debug_lexical_block ? 3 : 2];
  }
  if (const Record* call = find(inlined_at, debug_inlined_at); call != nullptr && depth < deepest_scope) {
    if (!callers_.contains(inlined_at)) {
      const std::size_t at = call->dialect == Dialect::with_columns ? 2 : 1;
      callers_.emplace(inlined_at,
                       line_in((*call)[at], nullptr, number(*call, 0), (*call)[at + 1], depth + 1));
    }
    line.caller = callers_.at(inlined_at);
  }
  return std::make_shared<SourceLine>(std::move(line));
}

}  // namespace zemem::sim::ir
