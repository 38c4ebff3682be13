// Lets any command on this machine learn that a running loop's configuration names a file. The loop binds a
// socket in Linux's abstract namespace for each one, which every user sees and which ends with the process.
#pragma once

#include <filesystem>
#include <vector>

#include "base/descriptor.hpp"
#include "config/yaml.hpp"

namespace aortc {

// The key under which files_named_by() lists the YAML file.
inline constexpr const char* kConfigurationItself = "itself";

// The absolute names of the YAML file and of the files that it names.
std::vector<NamedFile> files_named_by(const Settings& settings);

// Announces those files while it lives. A file that cannot be announced is passed over.
class FilesInUse {
 public:
  explicit FilesInUse(const std::vector<NamedFile>& files);

 private:
  std::vector<Descriptor> sockets_;
};

bool is_named_by_running_loop(const std::filesystem::path& file);

}  // namespace aortc
