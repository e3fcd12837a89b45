#include "diagnostics/log.hpp"

#include <fcntl.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <filesystem>

#include "settings/environment.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// spdlog's own sinks write through a FILE, which trusts its descriptor and may raise a signal.
class LogSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit LogSink(std::optional<GuardedFile>& file) : file_(file) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    if (file_) {
      file_->write({line.data(), line.size()});
    } else {
      write_to_stderr({line.data(), line.size()});
    }
  }
  void flush_() override {}

  std::optional<GuardedFile>& file_;
};

}  // namespace

Log::Log(const Settings& settings)
    : level_(settings.log_level),
      path_pattern_(absolute_pattern(settings.log_file)),
      logger_(std::make_shared<spdlog::logger>("zemem", std::make_shared<LogSink>(file_))) {
  logger_->set_pattern("%n: %v");
  logger_->set_level(spdlog::level::trace);
  logger_->set_error_handler([told = false](const std::string& cause) mutable {
    if (!std::exchange(told, true))
      write_to_stderr(fmt::format("zemem: cannot write the log: {}\n", printable(cause)));
  });
  if (path_pattern_.empty()) return;
  // The file is opened now, so that a bad path is reported at once, and a script finds the file even if it
  // stays empty.
  choose_file();
  try {
    file_->open_shortcut();
  } catch (const std::runtime_error& error) {
    write_to_stderr(fmt::format("zemem: the log goes to stderr: cannot open {}: {}\n",
                                printable(file_->path()), error.what()));
    file_.reset();
  }
}

void Log::choose_file() {
  const std::filesystem::path path = expand_path(path_pattern_);
  if (file_ && file_->path() == path) return;
  std::error_code told_by_open;
  std::filesystem::create_directories(path.parent_path(), told_by_open);
  file_.emplace(path, O_WRONLY | O_CREAT | O_APPEND);
}

void Log::write_text(LogLevel level, std::string_view text) {
  static_assert(static_cast<int>(LogLevel::error) == spdlog::level::err);
  const LockGuard guard(lock_);
  if (std::exchange(is_new_process_, false) && file_) choose_file();
  logger_->log(static_cast<spdlog::level::level_enum>(level), text);
}

}  // namespace zemem
