// An exclusive lock between processes, held with flock() on a file.
#pragma once

#include <filesystem>

#include "base/descriptor.hpp"

namespace aortc {

// Opens a regular file of this user's, creating it if need be, and locks it for as long as the descriptor
// lives. Gives no descriptor if another process holds it. Throws std::system_error for anything else.
Descriptor lock_file(const std::filesystem::path& file);

}  // namespace aortc
