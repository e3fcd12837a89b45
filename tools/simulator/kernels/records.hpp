// A list of byte strings as one string, each after its length. The compiler's messages, the cache's entries
// and a module's native binary are made so.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace zemem::sim {

inline void append_record(std::string& whole, std::string_view record) {
  const std::uint64_t size = record.size();
  whole.append(reinterpret_cast<const char*>(&size), sizeof size).append(record);
}

inline std::string joined_records(std::initializer_list<std::string_view> records) {
  std::string whole;
  for (const std::string_view record : records) append_record(whole, record);
  return whole;
}

// Nothing if the last one is cut short.
inline std::optional<std::vector<std::string_view>> split_records(std::string_view whole) {
  std::vector<std::string_view> records;
  for (std::uint64_t size = 0; !whole.empty(); whole.remove_prefix(size)) {
    if (whole.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, whole.data(), sizeof size);
    whole.remove_prefix(sizeof size);
    if (size > whole.size()) return std::nullopt;
    records.push_back(whole.substr(0, size));
  }
  return records;
}

}  // namespace zemem::sim
