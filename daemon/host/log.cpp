#include "daemon/host/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "base/error.hpp"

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
  constexpr size_t kQueuedLines = 1024;
  if (spdlog::thread_pool()) return;  // An earlier loop has set it up.
  spdlog::init_thread_pool(kQueuedLines, 1);
  spdlog::set_default_logger(std::make_shared<spdlog::async_logger>(
      "service", spdlog::default_logger()->sinks().front(), spdlog::thread_pool(),
      spdlog::async_overflow_policy::overrun_oldest));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$: %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::info);
}

void log_fatal(std::string_view message) { spdlog::error("{}", printable(message)); }

void finish_logging(int status) {
  if (!spdlog::thread_pool()) return;
  std::packaged_task<void()> write_out([] { spdlog::details::registry::instance().set_tp(nullptr); });
  const auto written = write_out.get_future();
  const std::jthread writer(std::move(write_out));
  if (written.wait_for(std::chrono::milliseconds(300)) != std::future_status::ready) std::_Exit(status);
}

}  // namespace aortc
