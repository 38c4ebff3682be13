#include "tools/demo/companions.hpp"

#include <spdlog/fmt/fmt.h>

#include <fstream>

namespace aortc::demo {
namespace {

#ifdef AORTC_DASHBOARD
constexpr bool kHasDashboard = true;
#else
constexpr bool kHasDashboard = false;
#endif

// Returns nothing until the log has a whole line with an address.
std::string address_in(const std::filesystem::path& log) {
  std::ifstream lines(log);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    if (const size_t at = line.find("http://"); at != std::string::npos)
      return line.substr(at, line.find_first_of(", ", at) - at);
  }
  return {};
}

std::string why_it_ended(const ChildProcess& process) {
  try {
    process.check();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "it was stopped";
}

}  // namespace

bool DemoDashboard::poll() {
  const auto conclude = [&](const std::string& line) {
    sim::say(line);
    return has_printed_ = true;
  };
  if (has_printed_) return true;
  if (!kHasDashboard) return conclude("This build has no dashboard");
  if (!process_) process_.emplace(words_, log_);
  if (const std::string address = address_in(log_); !address.empty())
    return conclude("The dashboard is at " + address);
  if (process_->running()) return false;
  if (std::exchange(takes_free_port_, true))
    return conclude("The dashboard did not start: " + why_it_ended(*process_));
  words_.insert(words_.end(), {"--port", "0"});
  process_.reset();
  return false;
}

void AdaptComparison::MeanStrehl::add(const sim::Tally& tally) {
  sum += tally.corrected_sum.strehl;
  frames += tally.frames;
}

std::string AdaptComparison::take(const sim::Tally& second, const std::string& adapt_state) {
  constexpr int64_t kIntegratorFrames = 1500;
  const bool is_closed = second.closed == second.frames;
  // The first second in each state has the loop's settling, or some frames of the other law.
  const bool has_settled = std::exchange(has_settled_, is_closed) && is_closed;
  const bool is_adapting = adapt_state == "adapting";
  const bool was_adapting = std::exchange(was_adapting_, is_adapting);
  if (!is_closed) return {};
  if (!process_) {
    if (has_settled) integrator_.add(second);
    if (integrator_.frames >= kIntegratorFrames) process_.emplace(words_, log_);
    return "integrator";
  }
  if (!process_->running()) return "adapt has ended: " + why_it_ended(*process_);
  if (adapt_state == "operator") return "adapt leaves your law alone";
  if (!is_adapting) return "adapt is measuring";
  if (has_settled && was_adapting) adapted_.add(second);
  return fmt::format("with adapt, against {:.3f} without", integrator_.value());
}

void AdaptComparison::finish() {
  process_.reset();
  if (adapted_.frames == 0) return;
  sim::say(fmt::format("\nThe integrator alone gave a Strehl ratio of {:.3f}, and adapt {:.3f}",
                       integrator_.value(), adapted_.value()));
}

}  // namespace aortc::demo
