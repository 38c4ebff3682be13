// Reads NumPy's .npy files.
#pragma once

#include <filesystem>

#include "base/array.hpp"

namespace aortc {

// Decides by the file's first bytes. Throws InputError if it is not a readable file.
bool is_npy(const std::filesystem::path& file);

// Booleans, integers, float32 or float64, in either byte order and memory order. Throws InputError, also for
// a value that is not a finite float32.
Array read_npy(const std::filesystem::path& file);

}  // namespace aortc
