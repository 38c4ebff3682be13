#include "client/lease.hpp"

#include <spdlog/spdlog.h>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr double kLeaseS = 3;
constexpr auto kRenewEvery = std::chrono::seconds(1);

}  // namespace

Lease::Lease(const LiveLoop& loop, Values values) : loop_(loop), earlier_faults_(loop.status().at("faults")) {
  replace(std::move(values));
  renewer_ = std::thread([this] { keep_renewing(); });
}

Lease::~Lease() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  ended_.notify_one();
  renewer_.join();
  if (failure_) return;
  try {
    const uint64_t last = renew(/*lease_s=*/0);
    const int64_t give_up_ns = steady_ns() + seconds_to_ns(loop_.link().timeout_s);
    for (auto status = loop_.status(); steady_ns() < give_up_ns; status = loop_.status()) {
      const bool moving = status.at("settled") == false && status.at("attached") == true;
      if (status.at("generation") > last && !moving) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  } catch (const std::exception& error) {
    spdlog::warn("the lease is left to run out: {}", error.what());
  }
}

void Lease::replace(Values values) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  values_ = std::move(values);
  generation_ = loop_.set(values_, kLeaseS);
  renewed_ns_ = steady_ns();
}

uint64_t Lease::generation() const {
  const std::lock_guard lock(mutex_);
  return generation_;
}

void Lease::check() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

// Refuses to renew after a fault, because that would restart a disturbance that the fault had stopped.
uint64_t Lease::renew(double lease_s) {
  if (const auto status = loop_.status();
      status.at("state") == "fault" || status.at("faults") != earlier_faults_)
    throw std::runtime_error("the loop has faulted");
  if (steady_ns() - renewed_ns_ > seconds_to_ns(kLeaseS))
    throw std::runtime_error("the lease ran out while this process was held up");
  const uint64_t generation = loop_.set(values_, lease_s);
  renewed_ns_ = steady_ns();
  return generation;
}

void Lease::keep_renewing() {
  std::unique_lock lock(mutex_);
  try {
    while (!ended_.wait_for(lock, kRenewEvery, [&] { return ending_; })) renew(kLeaseS);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

}  // namespace aortc
