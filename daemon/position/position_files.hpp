// The small binary files that say where a mirror is. Some lie in folders that anybody can write to.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace aortc {

// Whose file counts when reading, and who may read one that is written.
enum class Owner { this_user, anybody };

// Nothing if there is no such file, and no bytes if it is not a regular file of that owner's. Never blocks.
std::optional<std::string> read_position_file(const std::filesystem::path& file, Owner owner);

// Whole or not at all, and on the disk when it returns. Throws InputError.
void write_position_file(const std::filesystem::path& file, std::span<const std::byte> bytes, Owner owner);

}  // namespace aortc
