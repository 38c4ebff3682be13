#pragma once

#include <string_view>

namespace aortc {

// Sends warnings and errors to standard error or, under systemd, to the journal with their levels.
void start_logging();
// For the daemon: adds the information level and, outside the journal, the time. From here on no thread
// waits for the log, which loses its oldest lines instead.
void log_as_service();
// The one line with which the program fails.
void log_fatal(std::string_view message);
// Writes out what is queued. If the log is blocked, ends the process with this status instead.
void finish_logging(int status);

}  // namespace aortc
