#include "support/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "support/text.hpp"

namespace zemem {
namespace {

__extension__ using Wide = unsigned __int128;
constexpr std::size_t most_fraction_digits = 18;

std::uint64_t parse_digits(std::string_view digits, int base, const char* expected) {
  std::uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, value, base);
  if (parsed.ec == std::errc::result_out_of_range) throw BadValue("it does not fit in 64 bits");
  if (parsed.ec != std::errc{} || parsed.ptr != end) throw BadValue(expected);
  return value;
}

Bytes unit_size(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const std::size_t power = std::string_view("kmgtp").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b")) {
    throw BadValue(fmt::format("'{}' is not a unit", printable(unit)));
  }
  Bytes size = 1;
  for (std::size_t step = 0; step <= power; ++step) size *= rest == "b" ? 1000 : 1024;
  return size;
}

std::string normalised_number(std::string_view text) {
  std::string number = lowercase(trimmed(text));
  if (number.starts_with('-')) throw BadValue("it is negative");
  if (number.find(',') != std::string::npos) {
    throw BadValue("a comma is ambiguous: write fractions with a point, and thousands with no separator");
  }
  if (number.starts_with('+')) number.erase(0, 1);
  return number;
}

}  // namespace

Bytes parse_size(std::string_view text) {
  constexpr const char* expected = "it is not a size";
  const std::string lowered = normalised_number(text);
  const std::string_view all = lowered;
  if (all.starts_with("0x")) return parse_digits(all.substr(2), 16, expected);

  const std::string_view number = all.substr(0, all.find_first_not_of("0123456789."));
  if (number.empty() || number == ".") throw BadValue(expected);
  const Bytes unit = unit_size(trimmed(all.substr(number.size())));
  const std::string_view whole = number.substr(0, number.find('.'));
  const std::string_view fraction = number.substr(std::min(whole.size() + 1, number.size()));
  if (fraction.find('.') != std::string_view::npos) throw BadValue(expected);

  Wide size = whole.empty() ? 0 : Wide{parse_digits(whole, 10, expected)} * unit;
  if (!fraction.empty()) {
    const std::string_view digits = fraction.substr(0, most_fraction_digits);
    const std::uint64_t numerator = parse_digits(digits, 10, expected);
    if (unit == 1 && numerator != 0) throw BadValue("a fraction needs a unit");
    Wide denominator = 1;
    for (std::size_t digit = 0; digit < digits.size(); ++digit) denominator *= 10;
    size += Wide{numerator} * unit / denominator;
  }
  if (size > std::numeric_limits<Bytes>::max()) throw BadValue("it does not fit in 64 bits");
  return static_cast<Bytes>(size);
}

std::uint64_t parse_count(std::string_view text) {
  constexpr const char* expected = "it is not a whole number";
  const std::string number = normalised_number(text);
  if (number.starts_with("0x")) return parse_digits(std::string_view(number).substr(2), 16, expected);
  return parse_digits(number, 10, expected);
}

std::string brief_size(Bytes size) {
  if (size < KiB) return counted(size, "byte");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double scaled = static_cast<double>(size) / KiB;
  std::size_t unit = 0;
  for (; scaled >= 1023.5; ++unit) scaled /= KiB;
  if (scaled >= 999.5) return fmt::format("{:.0f} {}", scaled, units.at(unit));
  return fmt::format("{:.3g} {}", scaled, units.at(unit));
}

std::string exact_size(Bytes size) {
  if (size < KiB) return brief_size(size);
  // Many devices' limit is 8 KiB short of 4 GiB, and that difference is the whole point.
  const bool is_just_under = size % GiB > GiB - MiB;
  return fmt::format("{} bytes ({}{})", size, is_just_under ? "just under " : "", brief_size(size));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace zemem
