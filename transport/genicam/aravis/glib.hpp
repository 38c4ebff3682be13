// Ownership and errors of GLib, in the ways of C++.
#pragma once

#include <arv.h>

#include <memory>
#include <mutex>
#include <type_traits>

#include "transport/genicam/device/device.hpp"

namespace aortc::genicam {

struct Unreference {
  void operator()(gpointer object) const { g_object_unref(object); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Unreference>;

// Hold it while Aravis opens or looks for a camera. Its parser of descriptions has one state for all threads.
inline std::mutex opening_mutex;

inline std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

inline void throw_if_set(GError* error) {
  if (error == nullptr) return;
  const std::string message = error->message;
  const bool timed_out = g_error_matches(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_TIMEOUT) != FALSE;
  g_error_free(error);
  if (timed_out) throw DeviceTimeout(message);
  throw DeviceError(message);
}

// Calls a function whose last argument is a GError, and throws that as a DeviceError.
template <class Function, class... Arguments>
auto checked(Function function, Arguments... arguments) {
  GError* error = nullptr;
  if constexpr (std::is_void_v<decltype(function(arguments..., &error))>) {
    function(arguments..., &error);
    throw_if_set(error);
  } else {
    const auto result = function(arguments..., &error);
    throw_if_set(error);
    return result;
  }
}

}  // namespace aortc::genicam
