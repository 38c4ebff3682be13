#include "transport/genicam/camera_keeper.hpp"

#include <pthread.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "transport/genicam/open_camera.hpp"

namespace aortc::genicam {
namespace {

constexpr auto kTendEvery = std::chrono::milliseconds(500);

// A camera may keep its stream's shape locked until it is told that the transport has let go.
void lock_stream_shape(Device& device, bool locked) {
  if (device.has("TLParamsLocked")) device.set("TLParamsLocked", locked ? "1" : "0");
}

}  // namespace

CameraKeeper::~CameraKeeper() {
  {
    const std::lock_guard lock(wanted_mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void CameraKeeper::start(Announce announce) {
  announce_ = std::move(announce);
  thread_ = std::thread([this] { run(); });
}

// A new shape of frame is left to follow_settings(), since the loop refuses one unless it is open.
void CameraKeeper::try_settings(const Settings& settings) {
  const CameraSetup before = wanted();
  const CameraSetup next = CameraSetup::read(settings, before.section);
  if (next == before || !next.has_frame_of(before)) return;
  const std::lock_guard lock(device_mutex_);
  try {
    if (applied_) apply(next);
    want(next);
  } catch (const DeviceTimeout&) {
    applied_.reset();  // The camera is away, so the change waits for it.
    want(next);
  } catch (const DeviceError& error) {
    try {
      if (applied_) writer_.write(*device_, before, changed_features(before.features, next.features));
      apply(before);
    } catch (const DeviceError&) {
      applied_.reset();  // The keeper's thread starts over, and says why if it cannot.
    }
    const auto* refusal = dynamic_cast<const FeatureRefusal*>(&error);
    settings.fail(before.section + ".features" + (refusal != nullptr ? "." + refusal->feature : ""),
                  "the camera refused it: " + printable(error.what()));
  }
}

void CameraKeeper::follow_settings(const Settings& settings) {
  want(CameraSetup::read(settings, wanted().section));
}

CameraSetup CameraKeeper::wanted() const {
  const std::lock_guard lock(wanted_mutex_);
  return wanted_;
}

void CameraKeeper::want(CameraSetup setup) {
  const std::lock_guard lock(wanted_mutex_);
  if (setup == wanted_) return;
  wanted_ = std::move(setup);
  wanted_is_new_ = true;
  wake_.notify_one();
}

void CameraKeeper::run() {
  pthread_setname_np(pthread_self(), "aortc-camera");
  for (std::unique_lock lock(wanted_mutex_); !stopping_;) {
    wanted_is_new_ = false;
    lock.unlock();
    tend();
    lock.lock();
    wake_.wait_for(lock, kTendEvery, [&] { return stopping_ || wanted_is_new_; });
  }
  const std::lock_guard lock(device_mutex_);
  try {
    if (applied_) stop_stream();
  } catch (const DeviceError& error) {
    tell(true, "lost", fmt::format("could not be stopped: {}", error.what()));
  }
  device_.reset();
}

// Opening and closing can take seconds, so a change does not wait for them.
void CameraKeeper::tend() {
  std::unique_ptr<Device> dropped;
  std::unique_lock lock(device_mutex_, std::defer_lock);
  const auto give_up = [&](std::string_view cause, const std::string& text) {
    if (!lock) lock.lock();
    tell(true, cause, text);
    applied_.reset();
    dropped = std::move(device_);
  };
  try {
    auto opened = device_ ? nullptr : open_camera(wanted().address);  // Only this thread sets device_.
    lock.lock();
    if (opened) {
      device_ = std::move(opened);
      if (!device_->is_in_control()) throw CameraProblem::held();
    }
    if (!device_->is_in_control() || (applied_ && !channel_.is_ours(*device_)))
      throw CameraProblem("lost", "has restarted or was taken away, and will be taken again");
    apply(wanted());
    if (const std::string warning = channel_.take_buffer_warning(applied_->frame_bytes()); !warning.empty())
      tell(true, "socket_buffer", warning);
  } catch (const FeatureRefusal& refusal) {
    tell(true, "refused",
         fmt::format("{}refused {}: {}", applied_ ? "" : "is not started, since it ", refusal.feature,
                     refusal.what()));
  } catch (const CameraProblem& problem) {
    give_up(problem.cause, problem.what());
  } catch (const std::exception& error) {
    give_up("lost", fmt::format("has failed, and will be taken again: {}", error.what()));
  }
}

void CameraKeeper::apply(const CameraSetup& setup) {
  if (applied_ == setup) return;
  const auto changed =
      applied_ ? changed_features(applied_->features, setup.features) : std::vector<std::string>();
  if (applied_ && applied_->has_frame_of(setup) && std::ranges::none_of(changed, shapes_stream)) {
    writer_.write(*device_, setup, changed);
    applied_ = setup;
    return;
  }
  // A camera that is new to us may still be acquiring for a program that has ended.
  stop_stream();
  writer_.write_all(*device_, setup);
  start_stream(setup);
}

void CameraKeeper::start_stream(const CameraSetup& setup) {
  const std::string stream = channel_.open_stream(*device_);
  const std::string format = device_->get("PixelFormat");
  lock_stream_shape(*device_, true);
  device_->execute("AcquisitionStart");
  applied_ = setup;
  last_notice_.clear();
  tell(false, "started", fmt::format("sends {} x {} {}{}", setup.width, setup.height, format, stream));
}

void CameraKeeper::stop_stream() {
  try {
    device_->execute("AcquisitionStop");
  } catch (const DeviceTimeout&) {
    throw;
  } catch (const DeviceError&) {
    if (applied_) throw;  // Some cameras refuse to stop when they are not running.
  }
  applied_.reset();
  lock_stream_shape(*device_, false);
  channel_.close_stream(*device_);
}

// A problem is told once, however often it is met.
void CameraKeeper::tell(bool is_problem, std::string_view cause, const std::string& text) {
  if (std::exchange(last_notice_, text) == text) return;
  announce_({is_problem, cause, printable(fmt::format("the camera {} {}", wanted().address, text))});
}

}  // namespace aortc::genicam
