#include "transport/shm/stream_watch.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace aortc::shm {
namespace {

constexpr int64_t kLookIntervalNs = 20 * kMillisecondNs;
// The default of 50 us would be added to each poll of a frame counter.
constexpr unsigned long kTimerSlackNs = 1000;

InputError error_about(const ShmOptions& options, std::string_view problem) {
  return {options.origin, options.key, fmt::format("{}: {}", options.file.string(), problem)};
}

// Unlike spdlog::log, this is safe while the daemon, still starting, replaces its logger.
void log_about(const ShmOptions& options, spdlog::level::level_enum level, std::string_view text) {
  spdlog::default_logger()->log(level, "{}", printable(error_about(options, text).what()));
}

}  // namespace

void log_warning(const ShmOptions& options, std::string_view problem) {
  log_about(options, spdlog::level::warn, problem);
}

void log_info(const ShmOptions& options, std::string_view news) {
  log_about(options, spdlog::level::info, news);
}

StreamWatch::StreamWatch(ShmOptions options, StreamHandler& handler, AtStart at_start)
    : options_(std::move(options)), handler_(handler) {
  look(at_start == AtStart::throw_refusal);
  try {
    thread_ = std::thread([this] { run(); });
  } catch (...) {
    handler_.release();
    throw;
  }
  pthread_setname_np(thread_.native_handle(), "aortc-stream");
}

StreamWatch::~StreamWatch() {
  stopping_ = true;
  thread_.join();
  handler_.release();
}

void StreamWatch::run() {
  prctl(PR_SET_TIMERSLACK, kTimerSlackNs);
  while (!stopping_) {
    if (in_service_) {
      handler_.serve_until(*stream_, steady_ns() + kLookIntervalNs);
      if (const char* reason = handler_.loss_reason(*stream_)) recall(reason);
    } else {
      std::this_thread::sleep_for(std::chrono::nanoseconds(kLookIntervalNs));
      if (loan_ == Loan::none) look(false);
    }
  }
}

void StreamWatch::look(bool throw_refusal) {
  stream_.reset();  // first, since a sink's lock would keep it out of the same file
  try {
    stream_ = handler_.find();
  } catch (const Unusable& refusal) {
    if (throw_refusal) throw error_about(options_, refusal.what());
    return warn_once(refusal.what());
  }
  if (!stream_) return warn_once("found no such stream, and waiting for it");
  last_warning_.clear();
  in_service_ = true;
  loan_ = Loan::offered;
  const Layout& layout = stream_->layout();
  log_info(options_, "attached, " + shape_text(layout.width, layout.height, layout.dtype));
}

void StreamWatch::recall(const char* reason) {
  in_service_ = false;
  if (Loan unseen = Loan::offered; !loan_.compare_exchange_strong(unseen, Loan::none)) loan_ = Loan::recalled;
  handler_.release();
  log_warning(options_, fmt::format("the stream was {}", reason));
}

void StreamWatch::warn_once(const std::string& problem) {
  if (std::exchange(last_warning_, problem) != problem) log_warning(options_, problem);
}

}  // namespace aortc::shm
