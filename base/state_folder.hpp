// Finds the folder in which the daemon, or a mirror's driver, keeps what must survive a reboot.
#pragma once

#include <filesystem>
#include <optional>

namespace aortc {

// Returns the first entry of $STATE_DIRECTORY, in which systemd lists a unit's folders.
std::optional<std::filesystem::path> service_state_folder();

// Returns service_state_folder(), else $XDG_STATE_HOME/aortc, else ~/.local/state/aortc. Creates
// it for this user alone. Throws InputError if it cannot be written to.
std::filesystem::path state_folder();

}  // namespace aortc
