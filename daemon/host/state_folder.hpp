// Finds the folder in which the daemon keeps what must survive a reboot.
#pragma once

#include <filesystem>

namespace aortc {

// Returns the first entry of $STATE_DIRECTORY, else $XDG_STATE_HOME/aortc, else ~/.local/state/aortc. Creates
// it for this user alone. Throws InputError if it cannot be written to.
std::filesystem::path state_folder();

}  // namespace aortc
