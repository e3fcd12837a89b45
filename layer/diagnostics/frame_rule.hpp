// How to get from a frame to its caller's on x86-64, boiled down from the unwind tables in .eh_frame.
#pragma once

#include <cstdint>

#include "support/units.hpp"

namespace zemem {

// The canonical frame address (CFA) is the stack pointer of the caller at its call. The return address lies
// right below it. Apart from the stack pointer, only rbp has to be followed from frame to frame.
struct FrameRule {
  enum class Kind : std::uint8_t {
    // No kind is 0, so that no rule is all zeroes.
    unusual = 1,  // a signal frame, hand-written assembly or another processor: it takes a full unwinder
    outermost,    // the stack ends here
    from_rsp,     // CFA = rsp + offset
    from_rbp,     // CFA = rbp + offset
    realigned,    // GCC's frames with over-aligned locals: the CFA is stored at rbp - offset
    undescribed,  // there is no table, but there may be a frame pointer
  };

  Kind kind = Kind::unusual;
  std::uint8_t saved_rbp_words = 0;  // how far below the CFA the caller's rbp is; 0 if rbp still has it
  std::uint16_t offset_words = 0;
};
static_assert(sizeof(FrameRule) == sizeof(std::uint32_t));

// For the instruction at this address, in code that is loaded.
FrameRule find_frame_rule(Address instruction);

}  // namespace zemem
