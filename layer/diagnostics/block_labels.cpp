#include "diagnostics/block_labels.hpp"

#include "frameworks/framework.hpp"
#include "support/best_effort.hpp"
#include "support/memory_peeker.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// Returns an empty string if the bytes do not look like a header. Not every block that the framework
// allocates has one.
std::string label_in(Range header) {
  MemoryPeeker memory({});
  const Address record = memory.read(header.base);
  if (record == 0 || record % alignof(Address) != 0 || record >> 56 != 0) return "";
  std::string label;
  for (Address at = header.base + sizeof record; at < header.end(); ++at) label += memory.read<char>(at);
  const std::size_t end = label.find('\0');
  const bool is_filled_up =
      end != std::string::npos && label.find_first_not_of('\0', end) == std::string::npos;
  return is_filled_up ? label.substr(0, end) : "";
}

}  // namespace

void BlockLabels::on_allocation(Range block, bool is_host_accessible, StackId stack) {
  read_written_headers();
  const Framework* writer = runtimes_.header_writer(stack);
  if (writer == nullptr || block.size < writer->header.size) return;
  const LockGuard guard(lock_);
  awaited_[std::this_thread::get_id()] = {writer, block.base, is_host_accessible, stack};
  is_awaiting_ = true;
}

void BlockLabels::read_awaited_header(std::optional<Copy> copy) {
  best_effort([&] {
    const LockGuard guard(lock_);
    const auto entry = awaited_.find(std::this_thread::get_id());
    if (entry == awaited_.end() || (!copy && !entry->second.is_host_accessible)) return;
    const Awaited awaited = entry->second;
    awaited_.erase(entry);
    is_awaiting_ = !awaited_.empty();
    const Bytes size = awaited.writer->header.size;
    if (copy && (copy->to.base != awaited.block || copy->to.size != size)) return;
    if (std::string label = label_in({copy ? copy->from : awaited.block, size}); !label.empty())
      remember(awaited, std::move(label));
  });
}

void BlockLabels::remember(const Awaited& awaited, std::string label) {
  Labels& labels = labels_.try_emplace(awaited.stack, Labels{awaited.writer, label}).first->second;
  other_labels_ -= labels.others.erase(awaited.block);
  if (label == labels.first) return;
  if (other_labels_ == most_other_labels) {
    labels.is_incomplete = true;
    return;
  }
  labels.others.emplace(awaited.block, std::move(label));
  ++other_labels_;
}

std::optional<std::string> BlockLabels::describe(StackId allocated_at, Address block) {
  read_written_headers();
  const LockGuard guard(lock_);
  const auto entry = labels_.find(allocated_at);
  if (entry == labels_.end()) return std::nullopt;
  const Labels& labels = entry->second;
  const auto other = labels.others.find(block);
  const bool is_certain =
      other != labels.others.end() || (!labels.is_incomplete && (block != 0 || labels.others.empty()));
  const Framework& writer = *labels.writer;
  return fmt::format(R"(It is {} {} {}"{}". Its first {} bytes are {}'s header.)", is_certain ? "the" : "a",
                     writer.header.noun, is_certain ? "" : "from the same place as ",
                     printable(other != labels.others.end() ? other->second : labels.first),
                     writer.header.size, writer.name);
}

}  // namespace zemem
