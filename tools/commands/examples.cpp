#include "tools/commands/examples.hpp"

namespace aortc {
namespace {

// A test requires one for every command and step, and that the program takes its arguments.
constexpr Example kCommandExamples[] = {
    {"", "demo", "Try it without hardware"},
    {"", "top bench", "Watch the loop of /etc/aortc/bench.yaml"},
    {"", "help calibrate dark", "Read about one command"},
    {"init", "bench.yaml", "Answer a few questions, and get a configuration for a bench"},
    {"init", "--service bench --width 64 --height 64 --rate 500 --actuators 97 --min -1 --max 1 --step 0.1",
     "Write /etc/aortc/bench.yaml with no questions"},
    {"run", "loop.yaml", "Run a loop until Ctrl-C"},
    {"run", "loop.yaml --engine cpu --set controller.gain=0.3", "Run it on the CPU, with another gain"},
    {"check", "loop.yaml", "Check a file before running it"},
    {"schema", "> aortc.schema.json", "Write the schema for an editor"},
    {"ctl", "bench close", "Close the loop of /etc/aortc/bench.yaml"},
    {"ctl", "loop.yaml set controller.gain=0.3", "Change the gain"},
    {"ctl", "loop.yaml get sensors.wfs.dark --out dark.fits", "Fetch the dark that is in use"},
    {"ctl", "bench status --check", "Ask from a script whether the loop is healthy"},
    {"top", "bench", "Watch the loop of /etc/aortc/bench.yaml"},
    {"dashboard", "bench tiptilt --port 8080", "Show two loops at http://127.0.0.1:8080"},
    {"calibrate", "dark loop.yaml --apply", "Take a dark, and give it to the running daemon"},
    {"calibrate all", "bench.yaml", "Go from a dark bench to a closed loop, switching the lamp by hand"},
    {"calibrate all", "bench.yaml --lamp-off ./lamp-off --lamp-on ./lamp-on", "The same, from a script"},
    {"calibrate dark", "loop.yaml --frames 500 --apply", "With the light off, take a dark and use it"},
    {"calibrate geometry", "loop.yaml --apply", "With the lamp on, find the subapertures and use them"},
    {"calibrate geometry", "--frame spots.fits --out boxes.csv", "Find them in a saved frame"},
    {"calibrate reference", "loop.yaml --apply", "Take the present wavefront as flat"},
    {"calibrate delay", "loop.yaml", "Measure the loop's delay"},
    {"calibrate interaction", "loop.yaml --out interaction.fits", "Measure the interaction matrix"},
    {"calibrate matrix", "loop.yaml --interaction interaction.fits --apply",
     "Make a control matrix and use it"},
    {"calibrate matrix", "--interaction interaction.fits --modes 50",
     "Keep 50 singular values, with no daemon"},
    {"calibrate transfer", "loop.yaml --mode 2", "Measure the bandwidth and the margins of mode 2"},
    {"calibrate gains", "loop.yaml --apply", "Give each mode its best gain"},
    {"adapt", "bench", "Keep a closed loop tuned until Ctrl-C"},
    {"adapt", "night1 --dry-run", "See what each law would have left of a recording"},
    {"record", "bench --out night1 --seconds 60", "Record everything for a minute"},
    {"record", "bench --out night2 --streams slopes,commands", "Record without pixels until Ctrl-C"},
    {"replay", "night1", "Check that a recording gives the same commands again"},
    {"keygen", "operator", "Write operator.key and operator.pub"},
    {"process", "loop.yaml frames.fits --slopes slopes.fits", "Compute the slopes of saved frames"},
    {"export", "night1 --aot night1.fits", "Convert a whole recording"},
    {"bench", "--shape small --engine cpu", "Time a small loop on the CPU"},
    {"bench", "--shape xao --transport zmq,shm --json", "Compare two transports from camera to mirror"},
    {"qualify", "loop.yaml --seconds 600 --out report.html", "Time a loop for ten minutes"},
    {"tune", "loop.yaml --out tuning.json", "Write a file for the configuration's key `tuning`"},
    {"demo", "--watch", "Run until Ctrl-C, with the dashboard and adapt"},
    {"demo", "--seeing 1.0 --out poor-seeing", "Run in poor seeing, and leave the files in a folder"},
    {"sim", "loop.yaml --calibrate", "Write the simulated instrument's matrices into loop.sim"},
    {"sim", "loop.yaml --seeing 1.0 --wind 20", "Feed a running daemon with turbulence"},
    {"sim", "bench.yaml --bench", "Play a bench that has not been calibrated"},
    {"sim", "bench.yaml --light off", "Switch that bench's lamp off"},
    {"cameras", "", "Search the networks for cameras"},
    {"cameras", "192.168.1.20", "List the features of one"},
    {"doctor", "loop.yaml", "Check this machine for that loop's engine, cores and deadline"},
    {"completion", "bash > ~/.aortc-completion.bash", "Write a script for ~/.bashrc to source"},
    {"help", "ctl", "Read what each op of ctl does"},
    {"help", "--man | man -l -", "Read the manual page without installing it"},
};

}  // namespace

std::span<const Example> command_examples() { return kCommandExamples; }

}  // namespace aortc
