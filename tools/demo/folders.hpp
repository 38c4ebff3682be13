// Installs the demo's files in the user's folder, without replacing any file that was edited or is not the
// demo's.
#pragma once

#include <filesystem>
#include <span>

namespace aortc::demo {

// Throws InputError unless each of these names is free in `folder`, or is a file just as `install` left it.
void check_replaceable(const std::filesystem::path& folder, std::span<const char* const> names);

// Copies the files into `folder`, and notes their checksums there. It calls check_replaceable first.
void install(const std::filesystem::path& from, const std::filesystem::path& folder,
             std::span<const char* const> names);

}  // namespace aortc::demo
