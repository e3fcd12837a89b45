// The answer to --address, from one report and from many.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/report/merge.hpp"

namespace zemem::cli::reports {

// Where the address lies. The likeliest cause of a fault comes first.
enum class Nearness : std::uint8_t { in_freed, in_live, next_to, far };

struct Answer {
  Nearness nearness = Nearness::far;
  std::string text;
};

Answer answer_from(const snapshot::Report& report, Address typed);

// The answers of many reports. To stay short, it keeps the text of only a few distinct answers for each
// Nearness; of the other reports it keeps just which ranks they were.
class Answers {
 public:
  void add(RankIndex rank, Answer answer);
  std::string text(const Merge& merge) const;

 private:
  struct Group {
    std::string text;
    std::vector<RankIndex> ranks;
  };
  struct Groups {
    std::vector<Group> kept;
    std::vector<RankIndex> others;
  };

  std::map<Nearness, Groups> by_nearness_;
};

}  // namespace zemem::cli::reports
