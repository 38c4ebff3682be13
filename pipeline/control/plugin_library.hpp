// Loads the shared library of a plug-in law. Loading runs its code, so the file's name must come from the
// command line or from a configuration named there, and never from a request, a stored change or a recording.
#pragma once

#include <cfenv>
#include <filesystem>
#include <memory>
#include <string>

struct aortc_plugin;

namespace aortc {

class Settings;

inline constexpr const char* kPluginLibraryKey = "controller.library";
inline constexpr const char* kPluginHashKey = "controller.library_sha256";

// It stays loaded until the process ends.
struct PluginLibrary {
  std::filesystem::path file;
  std::string sha256;  // of the bytes that were loaded, in hexadecimal
  const aortc_plugin* functions = nullptr;
};

// Throws InputError, before any of its code has run if the settings demand another hash.
std::shared_ptr<const PluginLibrary> load_plugin_library(const std::filesystem::path& file,
                                                         const Settings& settings);

// Restores this thread's floating-point modes, which later threads inherit. A library built with -ffast-math
// changes them as it loads, and the Guard's bounds would no longer be exact.
class KeepFloatModes {
 public:
  KeepFloatModes() noexcept { std::fegetenv(&before_); }
  ~KeepFloatModes() { std::fesetenv(&before_); }
  KeepFloatModes(const KeepFloatModes&) = delete;
  KeepFloatModes& operator=(const KeepFloatModes&) = delete;

 private:
  std::fenv_t before_{};
};

}  // namespace aortc
