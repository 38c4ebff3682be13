#include "telemetry/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr int64_t kLongestNs = 10 * kSecondNs;
constexpr int kOctaveBits = 7;

// Values under 256 ns have a bin each; every octave from there has 128.
constexpr size_t bin_of(uint64_t duration_ns) {
  const int shift = std::max(0, static_cast<int>(std::bit_width(duration_ns)) - kOctaveBits - 1);
  return (static_cast<size_t>(shift) << kOctaveBits) + (duration_ns >> shift);
}

// The largest value that the bin holds.
constexpr int64_t upper_edge_ns(size_t bin) {
  const size_t shift = std::max<size_t>(bin >> kOctaveBits, 1) - 1;
  return static_cast<int64_t>(((bin - (shift << kOctaveBits) + 1) << shift) - 1);
}

double microseconds(int64_t duration_ns) { return static_cast<double>(duration_ns) / 1e3; }

}  // namespace

Histogram::Histogram() : bins_(bin_of(kLongestNs) + 1) {}

void Histogram::record(int64_t duration_ns) {
  duration_ns = std::max<int64_t>(duration_ns, 0);
  ++count_;
  ++(duration_ns > kLongestNs ? overflow_ : bins_[bin_of(duration_ns)]);
  max_ns_ = std::max(max_ns_, duration_ns);
  sum_ns_ += static_cast<double>(duration_ns);
}

void Histogram::add(const Histogram& other) {
  for (size_t bin = 0; bin < bins_.size(); ++bin) bins_[bin] += other.bins_[bin];
  count_ += other.count_;
  overflow_ += other.overflow_;
  max_ns_ = std::max(max_ns_, other.max_ns_);
  sum_ns_ += other.sum_ns_;
}

int64_t Histogram::percentile_ns(double fraction) const {
  const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(count_)));
  uint64_t seen = 0;
  for (size_t bin = 0; bin < bins_.size(); ++bin) {
    seen += bins_[bin];
    if (static_cast<double>(seen) >= rank) return std::min(upper_edge_ns(bin), max_ns_);
  }
  return max_ns_;
}

nlohmann::json Histogram::to_json() const {
  auto bins = nlohmann::json::array();
  for (size_t bin = 0; bin < bins_.size(); ++bin) {
    if (bins_[bin] > 0) bins.push_back({microseconds(upper_edge_ns(bin)), bins_[bin]});
  }
  return {{"count", count_},
          {"overflow", overflow_},
          {"sum_us", sum_ns_ / 1e3},
          {"p50_us", microseconds(percentile_ns(0.5))},
          {"p99_us", microseconds(percentile_ns(0.99))},
          {"p999_us", microseconds(percentile_ns(0.999))},
          {"max_us", microseconds(max_ns_)},
          {"bins", std::move(bins)}};
}

}  // namespace aortc
