// The log, on spdlog. Only log.cpp includes it, because it is slow to compile.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <string>

#include "diagnostics/guarded_file.hpp"
#include "settings/settings.hpp"
#include "support/best_effort.hpp"
#include "support/lock.hpp"

namespace spdlog {
class logger;
}

namespace zemem {

class Log {
 public:
  explicit Log(const Settings& settings);

  bool shows(LogLevel level) const { return level >= level_; }

  template <typename... Values>
  void write(LogLevel level, fmt::format_string<Values...> format, Values&&... values) {
    if (shows(level))
      best_effort([&] { write_text(level, fmt::format(format, std::forward<Values>(values)...)); });
  }

  // In a forked child, whose %p names another file.
  void reopen_later() { is_new_process_ = true; }

 private:
  void write_text(LogLevel level, std::string_view text);
  void choose_file();

  Lock lock_{LockRank::log};
  LogLevel level_;
  std::string path_pattern_;
  std::optional<GuardedFile> file_;  // none for stderr
  bool is_new_process_ = false;
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace zemem
