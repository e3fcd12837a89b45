#include "hooks/unknown_appends.hpp"

#include <utility>

#include "hooks/command_list.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// The calling convention passes this many floating-point arguments in registers. All other arguments are
// words, the first few in registers and the rest on the stack. So a function with these parameters can
// forward the arguments of any other. If the real function has fewer, it copies words of its caller's frame
// that nobody reads.
constexpr std::size_t most_fractions = 8;
constexpr std::size_t most_words = 24;
// Intel's driver has about a dozen.
constexpr std::size_t most_functions = 64;

struct UnknownAppend {
  std::atomic<void*> function{nullptr};
  std::atomic<const std::string*> name{nullptr};
  std::atomic<bool> has_been_called{false};
};

std::array<UnknownAppend, most_functions> unknown_appends;

ze_result_t append_unknown(UnknownAppend& unknown, newer::List list, std::span<const void* const> words,
                           DriverCall in_driver) {
  return run_hook([&] {
    const std::string& name = *unknown.name;
    if (!unknown.has_been_called.exchange(true)) {
      // Only the driver knows which blocks such a command uses, so from now on no block is pooled.
      for (Driver* driver : runtime().drivers.all()) {
        for (const Kind kind : {Kind::device, Kind::shared, Kind::host}) driver->heap.stop_pooling(kind);
      }
      const std::string blind_spot = fmt::format("The commands of {} were not checked.", name);
      runtime().diagnostics.run_log.add_remark(blind_spot);
      runtime().diagnostics.log.write(
          LogLevel::warn,
          "the arguments of {} are not known, so its commands are not checked, and nothing more is pooled",
          name);
    }
    // Any argument may be an event that the command signals or resets.
    for (const void* word : words) runtime().work.distrust(word);
    return runtime().lists.append({name, list}, MemoryUse::unknown(), in_driver);
  });
}

template <typename Value, std::size_t>
using Repeated = Value;

template <typename Words, typename Fractions>
struct Entries;

template <std::size_t... Word, std::size_t... Fraction>
struct Entries<std::index_sequence<Word...>, std::index_sequence<Fraction...>> {
  using Function = ze_result_t (*)(newer::List, Repeated<const void*, Word>...,
                                   Repeated<double, Fraction>...);

  template <std::size_t Index>
  static ze_result_t enter(newer::List list, Repeated<const void*, Word>... words,
                           Repeated<double, Fraction>... fractions) {
    return pass_on(unknown_appends[Index], list, {words...}, {fractions...});
  }

  [[gnu::noinline]] static ze_result_t pass_on(UnknownAppend& unknown, newer::List list,
                                               const std::array<const void*, most_words>& words,
                                               const std::array<double, most_fractions>& fractions) {
    const auto own = reinterpret_cast<Function>(unknown.function.load());
    return append_unknown(unknown, list, words,
                          [&] { return own(list, words[Word]..., fractions[Fraction]...); });
  }

  template <std::size_t... Index>
  static constexpr std::array<Function, most_functions> all(std::index_sequence<Index...> /*indexes*/) {
    return {&enter<Index>...};
  }
};

}  // namespace

void* wrap_unknown_append(std::string_view name, void* function) {
  static constexpr auto entries =
      Entries<std::make_index_sequence<most_words>, std::make_index_sequence<most_fractions>>::all(
          std::make_index_sequence<most_functions>());
  auto shown = std::make_unique<const std::string>(printable(name));
  for (std::size_t index = 0; index < most_functions; ++index) {
    UnknownAppend& unknown = unknown_appends.at(index);
    if (void* present = nullptr;
        !unknown.function.compare_exchange_strong(present, function) && present != function)
      continue;
    // The name lasts as long as the process, as records of commands point to it.
    if (const std::string* none = nullptr; unknown.name.compare_exchange_strong(none, shown.get()))
      static_cast<void>(shown.release());
    return reinterpret_cast<void*>(entries.at(index));
  }
  runtime().diagnostics.log.write(
      LogLevel::warn, "{} is withheld: zemem can follow only {} unknown functions that append to a list",
      *shown, most_functions);
  return nullptr;
}

}  // namespace zemem
