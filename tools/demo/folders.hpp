// Installs the demo's files in the user's folder, and notes their checksums, by which it knows those
// that were not edited since.
#pragma once

#include <filesystem>
#include <span>

#include "cli/output_rule.hpp"

namespace aortc::demo {

// Throws InputError unless the rule lets these files be written. Its own are those just as `install` left
// them.
void check_replaceable(const std::filesystem::path& folder, std::span<const char* const> names,
                       const OutputRule& rule);

// Copies the files into `folder`, and notes their checksums there. It calls check_replaceable first.
void install(const std::filesystem::path& from, const std::filesystem::path& folder,
             std::span<const char* const> names, const OutputRule& rule);

}  // namespace aortc::demo
