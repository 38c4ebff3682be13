// The entry point of the `aortc` program, with its table of subcommands. AORTC_DEMO_ONLY leaves out those
// that take long to build and that the demo does not need.
#include "cli/command_line.hpp"
#include "daemon/host/log.hpp"
#include "formats/fits_handle.hpp"
#include "tools/commands/examples.hpp"

namespace aortc {

// Each is defined in the file or folder of that name.
void declare_init(Command& command);
void declare_run(Command& command);
void declare_check(Command& command);
void declare_process(Command& command);
void declare_ctl(Command& command);
void declare_top(Command& command);
void declare_dashboard(Command& command);
void declare_schema(Command& command);
void declare_calibrate(Command& command);
void declare_adapt(Command& command);
void declare_record(Command& command);
void declare_replay(Command& command);
void declare_keygen(Command& command);
void declare_export(Command& command);
void declare_bench(Command& command);
void declare_qualify(Command& command);
void declare_tune(Command& command);
void declare_demo(Command& command);
void declare_sim(Command& command);
void declare_doctor(Command& command);
void declare_cameras(Command& command);
void declare_completion(Command& command);
void declare_help(Command& command);

}  // namespace aortc

int main(int argc, char** argv) {
  using namespace aortc;
  start_fits();
  const int status = run_tools(
      argc, argv,
      {
#ifndef AORTC_DEMO_ONLY
          {"init", "Write the configuration of a new loop", declare_init},
          {"calibrate", "Measure darks, geometry, matrices and gains", declare_calibrate},
#endif
          {"run", "Run the daemon", declare_run},
          {"check", "Validate a configuration and print the resolved pipeline", declare_check},
          {"schema", "Print the configuration's JSON Schema, for editors", declare_schema},
          {"ctl", "Operate a running daemon", declare_ctl},
          {"top", "Watch a running daemon in the terminal", declare_top},
#ifdef AORTC_DASHBOARD
          {"dashboard", "Watch running daemons in a browser, and serve their metrics", declare_dashboard},
#endif
          {"adapt", "Tune a running loop's law all night, and report on the sky", declare_adapt},
          {"record", "Record a running loop", declare_record},
          {"keygen", "Make a CURVE key pair", declare_keygen},
          {"process", "Run the pipeline over a FITS file of frames", declare_process},
#ifndef AORTC_DEMO_ONLY
          {"replay", "Run a recording through the loop, and compare", declare_replay},
          {"export", "Convert a recording to the AO Telemetry format", declare_export},
          {"bench", "Measure the latency of the loop on standard shapes", declare_bench},
          {"qualify", "Time a configuration on this node, against its deadline", declare_qualify},
          {"tune", "Find the fastest settings of the engine on this machine", declare_tune},
          {"doctor", "Check this machine and say what to change", declare_doctor},
#endif
          {"demo", "Close the loop on a simulated telescope", declare_demo},
          {"sim", "Play camera and mirror for a daemon", declare_sim},
          {"cameras", "List the GenICam cameras in reach, or the features of one", declare_cameras},
          {"completion", "Print the script that completes commands in bash or zsh", declare_completion},
          {"help", "Explain a command, with examples", declare_help},
      },
      command_examples());
  finish_logging(status);
  return status;
}
