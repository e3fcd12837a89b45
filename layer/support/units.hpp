// Sizes and addresses, read as people type them and written as people read them.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace zemem {

using Bytes = std::uint64_t;
// Device memory cannot be dereferenced, so addresses are numbers until they cross the C boundary.
using Address = std::uint64_t;

inline constexpr Bytes KiB = 1024;
inline constexpr Bytes MiB = 1024 * KiB;
inline constexpr Bytes GiB = 1024 * MiB;

inline Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t power_of_two) {
  return (value + power_of_two - 1) & ~(power_of_two - 1);
}

struct Range {
  Address base = 0;
  Bytes size = 0;

  constexpr Address end() const { return base + size; }
  constexpr bool contains(Address address) const { return address - base < size; }
  constexpr bool covers(Range other) const {
    return other.base - base <= size && other.size <= size - (other.base - base);
  }
  constexpr bool overlaps(Range other) const {
    return size != 0 && other.size != 0 && (contains(other.base) || other.contains(base));
  }
};

// what() says what is wrong with a value; the catcher adds the value and where it came from.
struct BadValue : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// 4096, 64k, 64 KiB, 1.5GB (decimal), 0x1000. Throws BadValue.
Bytes parse_size(std::string_view text);
// A whole number, decimal or 0x. Throws BadValue.
std::uint64_t parse_count(std::string_view text);

// "12.8 GiB"
std::string brief_size(Bytes size);
// "4294967296 bytes (4 GiB)"
std::string exact_size(Bytes size);
// "1 block", "2 blocks"
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace zemem
