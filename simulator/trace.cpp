#include "simulator/trace.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "cli/signature.hpp"

namespace aortc::sim {
namespace {

constexpr int64_t kRowNs = 250 * kMillisecondNs;

}  // namespace

Trace::Trace(std::filesystem::path file, std::string command, int64_t period_ns)
    : file_(std::move(file)), command_(std::move(command)), period_ns_(period_ns), out_(file_) {
  write("time_s,state,residual_nm,strehl\n");
}

Trace::~Trace() { out_ << signed_table(command_, written_).substr(written_.size()); }

void Trace::add(const Exposure& exposure, const DaemonLink& link) {
  row_.add(exposure, link);
  const int64_t rows_before = time_ns_ / kRowNs;
  time_ns_ += period_ns_;
  const int64_t rows = time_ns_ / kRowNs;
  if (rows == rows_before) return;
  const Quality mean = std::exchange(row_, {}).corrected();
  write(fmt::format("{:.2f},{},{:.3f},{:.5f}\n", static_cast<double>(rows * kRowNs) / 1e9, state_name(link),
                    rms_nm(mean), mean.strehl));
}

void Trace::write(const std::string& line) {
  written_ += line;
  if (!(out_ << line << std::flush))
    throw std::runtime_error(printable(file_.string()) + ": cannot write the trace");
}

}  // namespace aortc::sim
