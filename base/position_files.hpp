// Reads and writes the small binary files that say where a mirror is. Some lie in folders that anybody can
// write to.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace aortc {

// Whose file counts when reading, and who may read one that is written.
enum class Owner { this_user, anybody };

// Returns nothing if the file is missing, and an empty string if it is not a regular file of that owner's. It
// never blocks.
std::optional<std::string> read_position_file(const std::filesystem::path& file, Owner owner);

// Replaces the file atomically, and syncs it to the disk. Throws InputError.
void write_position_file(const std::filesystem::path& file, std::span<const std::byte> bytes, Owner owner);

}  // namespace aortc
