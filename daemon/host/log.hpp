// Sets up and flushes the program's log (spdlog). The loop thread never logs.
#pragma once

#include <string_view>

namespace aortc {

// Sends warnings and errors to standard error or, under systemd, to the journal with their levels.
void start_logging();
// Switches to the daemon's log, which adds the info level and, outside the journal, the time. It is
// asynchronous: when its queue is full it drops the oldest lines, so that no thread waits.
void log_as_service();
// Logs the error that ends the program.
void log_fatal(std::string_view message);
// Writes out what is queued. If the log is blocked, ends the process with this status instead.
void finish_logging(int status);

}  // namespace aortc
