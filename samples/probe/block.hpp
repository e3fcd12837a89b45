// One try at an allocation, and the check that its memory holds bytes.
#pragma once

#include <array>
#include <string>

#include "common/gpu.hpp"

namespace zemem::samples {

enum class Kind : std::uint8_t { shared, device, host };
inline constexpr std::array all_kinds{Kind::shared, Kind::device, Kind::host};
std::string_view kind_name(Kind kind);

enum class Limits : std::uint8_t { standard, relaxed };

struct Verification {
  enum class Outcome : std::uint8_t { not_asked, verified, impossible, failed };
  Outcome outcome = Outcome::not_asked;
  std::string reason;  // why it was impossible, or failed
};

class Block {
 public:
  Block(const Gpu& gpu, Kind kind, Bytes size, Limits limits);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  ze_result_t result() const { return result_; }
  bool allocated() const { return result_ == ZE_RESULT_SUCCESS; }
  // Writes the first and the last page, then reads both back. The block must be allocated.
  Verification verify() const;

 private:
  const Gpu& gpu_;
  Kind kind_;
  Bytes size_;
  void* memory_ = nullptr;
  ze_result_t result_;
};

}  // namespace zemem::samples
