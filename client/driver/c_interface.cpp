// The functions of aortc.h. They check for null pointers, and turn every exception into a result and a text.
#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "client/driver/aortc.h"
#include "client/driver/camera.hpp"
#include "client/driver/mirror.hpp"
#include "client/driver/sdk_mirror.hpp"

struct aortc_camera : aortc::driver::Camera {
  using Camera::Camera;
};
struct aortc_mirror : aortc::driver::Mirror {
  using Mirror::Mirror;
};
struct aortc_sdk_mirror : aortc::driver::SdkMirror {
  using SdkMirror::SdkMirror;
};

namespace aortc::driver {
namespace {

static_assert(DataType{AORTC_UINT8} == DataType::uint8 && DataType{AORTC_UINT16} == DataType::uint16 &&
              DataType{AORTC_INT16} == DataType::int16 && DataType{AORTC_UINT32} == DataType::uint32 &&
              DataType{AORTC_INT32} == DataType::int32 && DataType{AORTC_FLOAT32} == DataType::float32 &&
              DataType{AORTC_FLOAT64} == DataType::float64);

thread_local std::array<char, 1024> last_error{};

template <class Result, class Call>
Result guarded(Result on_failure, const Call& call) noexcept {
  try {
    return call();
  } catch (const std::exception& error) {
    last_error[std::string_view(error.what()).copy(last_error.data(), last_error.size() - 1)] = '\0';
    return on_failure;
  }
}

template <class Pointee>
Pointee* required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) throw InputError({}, name, "found NULL, expected a pointer");
  return pointer;
}

int64_t deadline_ns_after(double timeout_s) {
  constexpr double kLongestS = 1e9;
  if (std::isnan(timeout_s))
    throw InputError({}, "timeout_s", "found NaN, expected seconds or AORTC_FOREVER");
  if (timeout_s == 0) return 0;
  return timeout_s < 0 || timeout_s > kLongestS ? INT64_MAX : steady_ns() + seconds_to_ns(timeout_s);
}

aortc_result result_of(bool done) { return done ? AORTC_OK : AORTC_AGAIN; }

aortc_format format_of(const MessageHeader& shape) {
  return {static_cast<uint32_t>(shape.dtype), shape.width, shape.height};
}

OpenRequest request_of(const char* where, const char* name, const aortc_options* options) {
  return {required(where, "where"), name != nullptr ? name : "",
          options != nullptr ? *options : aortc_options{}};
}

}  // namespace
}  // namespace aortc::driver

using namespace aortc::driver;

const char* aortc_error() { return last_error.data(); }

aortc_camera* aortc_camera_open(const char* where, const char* name, const aortc_options* options) {
  return guarded<aortc_camera*>(
      nullptr, [&] { return new aortc_camera(camera_setup(request_of(where, name, options))); });
}

void aortc_camera_close(aortc_camera* camera) { delete camera; }

aortc_format aortc_camera_format(const aortc_camera* camera) {
  return guarded(aortc_format{}, [&] { return format_of(required(camera, "camera")->shape()); });
}

aortc_result aortc_camera_wait(aortc_camera* camera, double timeout_s) {
  return guarded(AORTC_ERROR,
                 [&] { return result_of(required(camera, "camera")->wait(deadline_ns_after(timeout_s))); });
}

void* aortc_camera_buffer(aortc_camera* camera) {
  return guarded<void*>(nullptr, [&] { return required(camera, "camera")->buffer(); });
}

aortc_result aortc_camera_send(aortc_camera* camera, const void* pixels, uint64_t frame, int64_t time_ns) {
  return aortc_camera_send_rows(camera, pixels, 0, aortc_camera_format(camera).height, frame, time_ns);
}

aortc_result aortc_camera_send_rows(aortc_camera* camera, const void* pixels, uint32_t first_row,
                                    uint32_t rows, uint64_t frame, int64_t time_ns) {
  return guarded(AORTC_ERROR, [&] {
    const auto* bytes = static_cast<const std::byte*>(required(pixels, "pixels"));
    return result_of(required(camera, "camera")->send_rows(bytes, first_row, rows, frame, time_ns));
  });
}

aortc_mirror* aortc_mirror_open(const char* where, const char* name, const aortc_options* options) {
  return guarded<aortc_mirror*>(
      nullptr, [&] { return new aortc_mirror(mirror_setup(request_of(where, name, options))); });
}

void aortc_mirror_close(aortc_mirror* mirror) { delete mirror; }

aortc_format aortc_mirror_format(const aortc_mirror* mirror) {
  return guarded(aortc_format{}, [&] { return format_of(required(mirror, "mirror")->shape()); });
}

aortc_result aortc_mirror_receive(aortc_mirror* mirror, aortc_command* command, double timeout_s) {
  return guarded(AORTC_ERROR, [&] {
    return result_of(
        required(mirror, "mirror")->receive(*required(command, "command"), deadline_ns_after(timeout_s)));
  });
}

void aortc_mirror_applied(aortc_mirror* mirror) {
  if (mirror != nullptr) mirror->applied();
}

aortc_sdk_mirror* aortc_sdk_mirror_open(const char* where, const char* name, const aortc_options* options,
                                        const aortc_sdk* sdk) {
  return guarded<aortc_sdk_mirror*>(nullptr, [&] {
    required(required(sdk, "sdk")->serial, "sdk.serial");
    return new aortc_sdk_mirror(sdk_mirror_setup(request_of(where, name, options), *sdk), *sdk);
  });
}

aortc_result aortc_sdk_mirror_connect(aortc_sdk_mirror* mirror, uint32_t actuators) {
  return guarded(AORTC_ERROR, [&] {
    required(mirror, "mirror")->connect(actuators);
    return AORTC_OK;
  });
}

aortc_result aortc_sdk_mirror_receive(aortc_sdk_mirror* mirror, const double** shape, double timeout_s) {
  return guarded(AORTC_ERROR, [&] {
    return required(mirror, "mirror")->receive(*required(shape, "shape"), deadline_ns_after(timeout_s));
  });
}

void aortc_sdk_mirror_stop(aortc_sdk_mirror* mirror) {
  if (mirror != nullptr) mirror->stop();
}

void aortc_sdk_mirror_close(aortc_sdk_mirror* mirror) { delete mirror; }
