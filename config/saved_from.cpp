#include "config/saved_from.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIpcScheme = "ipc://";

// A folder that this user may not look into still counts as there.
bool is_gone(const fs::path& folder) {
  std::error_code ignored;
  return status(folder, ignored).type() == fs::file_type::not_found;
}

// A client may have only the public key, which lies beside the secret one.
bool has_key_pair_at(fs::path secret_key) {
  std::error_code ignored;
  return exists(secret_key, ignored) || exists(secret_key.replace_extension(".pub"), ignored);
}

// Empty for a path outside the folder.
fs::path path_within(const fs::path& path, const fs::path& folder) {
  const fs::path within = path.lexically_relative(folder);
  return !within.empty() && *within.begin() != ".." ? within : fs::path();
}

// The result is relative if it has moved, and so counts from the file's folder.
fs::path after_move(const fs::path& path, const fs::path& saved_from) {
  const fs::path within = path_within(path, saved_from);
  return !within.empty() && is_gone(saved_from) ? within : path;
}

}  // namespace

void note_saved_from(Settings& settings) {
  if (settings.has(kSavedFromKey) || settings.file().empty()) return;
  std::error_code error;
  const fs::path folder = weakly_canonical(absolute(settings.file(), error).parent_path(), error);
  if (!error) settings.set(kSavedFromKey, folder.string());
}

std::vector<fs::path> folders_that_move(const Settings& settings) {
  std::vector<fs::path> folders;
  if (!settings.has(kSavedFromKey)) return folders;
  for (const auto& [key, setting] : settings.given()) {
    fs::path folder = key == "state_dir" ? settings.text(key) : "";
    if (find_key(key)->kind == Kind::endpoint && settings.text(key).starts_with(kIpcScheme))
      folder = fs::path(settings.text(key).substr(kIpcScheme.size())).parent_path();
    folder = path_within(folder, settings.text(kSavedFromKey));
    if (!folder.empty()) folders.push_back(folder);
  }
  return folders;
}

std::string relocated(const KeySpec& spec, const std::string& text, const fs::path& saved_from,
                      const fs::path& folder) {
  if (spec.kind == Kind::endpoint && text.starts_with(kIpcScheme))
    return std::string(kIpcScheme) + after_move(text.substr(kIpcScheme.size()), saved_from).string();
  if (spec.kind != Kind::path) return text;
  const fs::path path = after_move(text, saved_from);
  const bool key_is_beside = spec.path.ends_with(".curve.key") && !has_key_pair_at(folder / path) &&
                             has_key_pair_at(folder / path.filename());
  return key_is_beside ? path.filename() : path;
}

}  // namespace aortc
