// Names a failed call, with its file and line, for the end of an error message.
#pragma once

#include <string>
#include <string_view>

namespace aortc {

struct CallSite {
  std::string_view call;  // as it is written, with or without its arguments
  std::string_view file;  // as the compiler was given it
  int line;

  // Reads " (cudaMalloc at gpu/cuda/runtime/handles.hpp:12)", wherever the program was built.
  std::string text() const {
    const size_t folder = file.rfind("gpu/cuda/");
    return " (" + std::string(call.substr(0, call.find('('))) + " at " +
           std::string(folder == std::string_view::npos ? file : file.substr(folder)) + ":" +
           std::to_string(line) + ")";
  }
};

#define AORTC_CALL_SITE(call) (::aortc::CallSite{#call, __FILE__, __LINE__})

}  // namespace aortc
