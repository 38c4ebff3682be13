#include "daemon/log.hpp"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "config/error.hpp"

namespace aortc {
namespace {

// The variable is inherited, so it counts only while it still names our standard error.
bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

}  // namespace

void start_logging() {
  spdlog::set_default_logger(stderr_is_journal() ? spdlog::systemd_logger_mt("aortc")
                                                 : spdlog::stderr_color_mt("aortc"));
  spdlog::set_pattern("aortc: %^%l%$: %v");
  spdlog::set_level(spdlog::level::warn);
}

void log_as_service() {
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$: %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::info);
}

void log_fatal(std::string_view message) {
  spdlog::set_pattern("aortc: %^%l%$: %v");
  spdlog::error("{}", printable(message));
}

}  // namespace aortc
