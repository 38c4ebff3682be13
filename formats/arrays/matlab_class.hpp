// Reads the class of a variable in a MATLAB 7.3 file, which is an HDF5 attribute. matio loses its last letter
// if it is stored as h5py stores strings, and so knows no variable that hdf5storage wrote.
#pragma once

#include <filesystem>
#include <string>

namespace aortc {

// `library` is from dlopen(), and has HDF5 among its dependencies. Returns "" if the class cannot be read.
std::string matlab_class_of(void* library, const std::filesystem::path& file, const char* variable);

}  // namespace aortc
