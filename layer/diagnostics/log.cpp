#include "diagnostics/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "settings/environment.hpp"
#include "support/text.hpp"

namespace zemem {

Log::Log(const Settings& settings)
    : level_(settings.log_level), path_pattern_(absolute_pattern(settings.log_file)) {
  // Now, so that a bad path is told at once, and a script finds the file even if it stays empty.
  open();
}

void Log::open() {
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_st>();
  try {
    if (!path_pattern_.empty())
      sink = std::make_shared<spdlog::sinks::basic_file_sink_st>(expand_path(path_pattern_));
  } catch (const spdlog::spdlog_ex& error) {
    std::fprintf(stderr, "zemem: the log goes to stderr: %s\n", printable(error.what()).c_str());
  }
  logger_ = std::make_shared<spdlog::logger>("zemem", std::move(sink));
  logger_->set_pattern("%n: %v");
  logger_->set_level(spdlog::level::trace);
  logger_->flush_on(spdlog::level::trace);
  logger_->set_error_handler([told = false](const std::string& cause) mutable {
    if (!std::exchange(told, true))
      std::fprintf(stderr, "zemem: cannot write the log: %s\n", printable(cause).c_str());
  });
}

void Log::write_text(LogLevel level, std::string_view text) {
  static_assert(static_cast<int>(LogLevel::error) == spdlog::level::err);
  const LockGuard guard(lock_);
  if (!logger_) open();
  logger_->log(static_cast<spdlog::level::level_enum>(level), text);
}

}  // namespace zemem
