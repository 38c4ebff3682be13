#include "formats/arrays/matlab_class.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace aortc {
namespace {

using Hdf5Id = int64_t;  // hid_t, since HDF5 1.10
constexpr Hdf5Id kHdf5Defaults = 0;
constexpr unsigned kHdf5ReadOnly = 0;

// Like HDF5's own functions, it returns -1 for a failure.
template <class Result, class... Arguments>
Result call_hdf5(void* library, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr ? function(arguments...) : static_cast<Result>(-1);
}

}  // namespace

std::string matlab_class_of(void* library, const std::filesystem::path& file, const char* variable) {
  constexpr const char* kAttribute = "MATLAB_class";
  std::array<char, 16> text{};
  const auto opened = call_hdf5<Hdf5Id>(library, "H5Fopen", file.c_str(), kHdf5ReadOnly, kHdf5Defaults);
  if (opened < 0) return {};
  if (call_hdf5<int>(library, "H5Aexists_by_name", opened, variable, kAttribute, kHdf5Defaults) > 0) {
    const auto attribute = call_hdf5<Hdf5Id>(library, "H5Aopen_by_name", opened, variable, kAttribute,
                                             kHdf5Defaults, kHdf5Defaults);
    const auto type = call_hdf5<Hdf5Id>(library, "H5Aget_type", attribute);
    // One string of fixed length takes as many bytes in the file as in memory.
    const auto bytes = call_hdf5<size_t>(library, "H5Tget_size", type);
    if (bytes < text.size() && call_hdf5<uint64_t>(library, "H5Aget_storage_size", attribute) == bytes)
      call_hdf5<int>(library, "H5Aread", attribute, type, static_cast<void*>(text.data()));
    call_hdf5<int>(library, "H5Tclose", type);
    call_hdf5<int>(library, "H5Aclose", attribute);
  }
  call_hdf5<int>(library, "H5Fclose", opened);
  return text.data();
}

}  // namespace aortc
