#include "config/yaml.hpp"

#include <sys/stat.h>

#include "formats/fits.hpp"
#include "tests/support/files.hpp"

namespace aortc {
namespace {

using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

Settings load(const std::string& text, const Texts& overrides = {}) {
  return load_settings(write_file("a.yaml", text), overrides);
}

const std::string kMirror =
    "mirrors:\n  - name: dm\n    limits: {min: &m -1, max: 1, step: 0.5}\n    park: *m\n";

TEST_CASE_METHOD(InScratchDirectory, "YAML as editors save it gives the same values") {
  const std::string end = GENERATE("\n", "\r\n", "\r");
  const std::string start = GENERATE("", "\xef\xbb\xbf");
  const std::string head = start + "---" + end + "name: \"it\" # µ" + end + "sensors:" + end +
                           "- dark: [[1, 2], [3, 4]]" + end + "  name: wfs" + end;
  const Settings settings = load(head + "---");
  CHECK(settings.text("name") == "it");
  CHECK(settings.image("sensors.wfs.dark", 2, 2) == Floats{1, 2, 3, 4});
  CHECK(settings.given().at("sensors.wfs.dark").origin == "a.yaml:4");
  CHECK_REFUSED(load(head + "start: 'open" + end), "a.yaml:6: start: found a quote");
}

TEST_CASE_METHOD(InScratchDirectory, "Numbers are decimal, finite and never defaulted") {
  for (const std::string ten : {"10", "010", "+10", "10.0", "1e1", "'10'"})
    CHECK(load("cpu: {threads: " + ten + "}").integer("cpu.threads") == 10);
  for (const std::string bad : {"0x10", "0o10", "1_0", "0.5x", "+-1", "1e999", "true", "''", ".nan", "-.inf",
                                "[1]", "{a: 1}", "", "~", "null"}) {
    CHECK_REFUSED(load("safety:\n  ramp_s: " + bad + "\nname: a"), "a.yaml:2: safety.ramp_s: found ");
  }
  CHECK_REFUSED(load("cpu: {threads: -1}"), "found -1, expected a whole number from 1 to 256");
  CHECK(load("realtime: {spin: Yes}").flag("realtime.spin"));
  CHECK_FALSE(load("realtime: {spin: off}").flag("realtime.spin"));
  CHECK_REFUSED(load("realtime: {spin: 1}"), "found '1', expected true or false");
}

TEST_CASE_METHOD(InScratchDirectory, "Faulty YAML is refused with its line and cause") {
  std::string bomb = "a0: &a0 [1, 1, 1, 1]\n";
  for (int i = 1; i < 14; ++i) {
    const std::string alias = "*a" + std::to_string(i - 1) + " ,";
    bomb +=
        "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [" + alias + alias + alias + alias + "]\n";
  }
  const std::pair<std::string, std::string> cases[] = {
      {"", "a.yaml: found no value, expected a mapping"},
      {"name: a\nname: b", "a.yaml:2: name: repeated key, first given on line 1"},
      {kMirror + "    park: 1", "a.yaml:5: mirrors.dm.park: repeated key"},
      {"gpu:\n  <<: [1]", "a.yaml:2: gpu: found '1' after '<<'"},
      {"name: a\n---\nname: b", "a.yaml:3: found a second YAML document"},
      {"{name: a},", "after the end of the document"},
      {"state_dir: \"a\nrate_hz: 5\n", "a.yaml:1: state_dir: found a quote that is not closed"},
      {"state_dir: &x 'a''\nrate_hz: 5'\n", "a.yaml:1: state_dir: found a quote that is not closed"},
      {"name: &a [*a]", "alias inside its own anchor"},
      {"name: " + std::string(600, '['), "nesting deeper than 16"},
      {bomb, "aliases that expand"},
      {"name: !include b.yaml", "found the tag '!include'"},
      {"gpu:\n\tdevice: 1", "a.yaml:2: found a tab"},
      {"start: open\nname:\xc2\xa0x\nengine: cpu", "a.yaml:2: found a no-break space"},
      {std::string("\xff\xfen\0", 4), "UTF-16"},
      {"#" + std::string(kMaxYamlBytes, ' '), "over the limit of 1 MB"},
      {"name:\nstart: open", "a.yaml:1: name: found no value"},
      {"gpu:\nstart: open", "a.yaml:1: gpu: found no value"},
      {"name: my loop", "a.yaml:1: name: found 'my loop', expected a name"},
      {"version: 2", "found 2, expected 1"},
      {"gpu:\n  lanch: host", "a.yaml:2: gpu.lanch: unknown key; did you mean 'gpu.launch'?"},
      {"gpu.device: 1", "found a dotted key"},
      {"sensors: {name: a}", "expected a list of entries"},
      {"sensors:\n- dark: 1", "a.yaml:2: sensors.name: missing"},
      {"sensors:\n- name: a[1]", "a.yaml:2: sensors.name: found 'a[1]'"},
      {"sensors:\n- name: a\n- name: a", "a.yaml:3: sensors.name: found 'a' again"},
      {"control: {zmq: 'inproc://a'}", "expected ipc://PATH or tcp://HOST:PORT"},
      {"state_dir: \"a\\0b\"", "found 'a\\x00b'"},
      {"reconstructor:\n  matrix: 0,5", "found '0,5', expected a finite number"},
      {"reconstructor: {matrix: [[1, 2], [3]]}", "found a list of 1 as row 1, expected a list of 2"},
      {"reconstructor: {matrix: [[1, 2], [x, 4]]}", "found 'x' at index [1, 0]"},
      {"reconstructor: {matrix: [[1, .nan]]}", "found nan at index [0, 1]"},
      {"reconstructor: {matrix: [[]]}", "an empty list"},
      {"reconstructor: {matrix: m.fits}", "a.yaml:1: reconstructor.matrix: m.fits: cannot read the file"},
  };
  for (const auto& faulty : cases) CHECK_REFUSED(load(faulty.first), faulty.second);
}

TEST_CASE_METHOD(InScratchDirectory, "Only a regular file is read as YAML") {
  REQUIRE(mkfifo("pipe", 0600) == 0);
  CHECK_REFUSED(load_settings("pipe"), "pipe: found a pipe");
  CHECK_REFUSED(load_settings("."), "found a directory");
}

TEST_CASE_METHOD(InScratchDirectory, "Paths start at the file, or for overrides at the working directory") {
  std::filesystem::create_directory("sub");
  write_fits("sub/dark [1].fits", Array::from({1}, {1}));
  write_fits("[b] dark #2.fits", Array::from({1}, {2}));
  write_file("sub/a.yaml",
             "state_dir: ../state\ncontrol: {zmq: 'ipc://c'}\nsensors:\n- name: s\n  dark: dark [1].fits");
  const Settings settings =
      load_settings("sub/a.yaml", Texts{"sensors.s.flat=[b] dark #2.fits", "telemetry.zmq=ipc://t"});
  CHECK(settings.text("state_dir") == here + "/state");
  CHECK(settings.text("control.zmq") == "ipc://" + here + "/sub/c");
  CHECK(settings.text("telemetry.zmq") == "ipc://" + here + "/t");
  CHECK(settings.image("sensors.s.dark", 1, 1) == Floats{1});
  CHECK(settings.image("sensors.s.flat", 1, 1) == Floats{2});
}

TEST_CASE_METHOD(InScratchDirectory, "Overrides set, merge and drop") {
  const Settings settings = load(kMirror, {"mirrors.dm.limits={min: -2, step: null}"});
  CHECK(settings.number("mirrors.dm.limits.min") == -2);
  CHECK(settings.number("mirrors.dm.limits.max") == 1);
  CHECK(settings.number("mirrors.dm.park") == -1);  // an alias of the value that was overridden
  CHECK_FALSE(settings.has("mirrors.dm.limits.step"));
  CHECK_FALSE(load(kMirror, {"mirrors=null"}).has("mirrors"));
  CHECK(load(kMirror, {"mirrors=[{name: tip}]"}).names("mirrors") == Texts{"tip"});
  CHECK_REFUSED(load(kMirror, {"mirrors.dm.limits.step="}), "--set: mirrors.dm.limits.step: found no value");
  CHECK_REFUSED(load(kMirror, {"mirrors.md.park=null"}), "did you mean 'dm'?");
  CHECK_REFUSED(load(kMirror, {"engin=null"}), "did you mean 'engine'?");
  CHECK_REFUSED(load(kMirror, {"engine"}), "expected KEY=VALUE");
}

TEST_CASE_METHOD(InScratchDirectory, "Files that are replaced or not wanted are not read") {
  const std::string text =
      "reconstructor: {matrix: gone.fits}\nsensors: [{name: s, subapertures: gone.csv, dark: 3}]";
  CHECK(load(text, {"reconstructor=null", "sensors.s.subapertures.grid=2"}).given().size() == 2);
  CHECK(load(text, {"reconstructor.matrix=[1]", "sensors=[]"}).given().size() == 1);
  CHECK(load_settings("a.yaml", {}, Files::skip).given().size() == 1);
  CHECK_REFUSED(load(text, {"reconstructor=null"}), "gone.csv: cannot read");
}

TEST_CASE("An assignment stands for keys and values") {
  using Values = std::vector<std::pair<std::string, Value>>;
  CHECK((parse_assignment("controller={gain: -0.5, leak: 0}", "ctl") ==
         Values{{"controller.gain", -0.5}, {"controller.leak", 0.0}}));
  CHECK((parse_assignment("mirrors.any.offset=[1, 2]", "ctl") ==
         Values{{"mirrors.any.offset", Array::from({2}, {1, 2})}}));
  CHECK_REFUSED(parse_assignment("controller.leak=2", "ctl"), "ctl: controller.leak: found 2");
  CHECK_REFUSED(parse_assignment("controller.leak=null", "ctl"), "cannot be dropped");
}

TEST_CASE_METHOD(InScratchDirectory, "Saved settings load to the same values") {
  Settings settings = load(kMirror + R"(
name: 'null'
state_dir: "it's: \"#1\" \\ é "
realtime: {cores: [3, 1], spin: true}
controller: {gain: 0.30000000000000004, leak: 1e-300}
control: {zmq: "ipc://c", curve: {clients: ["{a}:#*&", "1"]}}
telemetry: {curve: {clients: []}}
sensors:
  - {name: z, subapertures: [[0, 1, 2, 3], [4095, 5, 6, 7]], dark: [[0.1, 1e-42]]}
  - {name: bare}
  - {name: a, subapertures: {grid: [2, 3], pitch: 0.1}, source: {header: false}}
)");
  settings.set("mirrors.dm.limits.max", std::vector{0.1, 0.7});
  const Settings loaded = load_settings(save_settings(settings, "new/saved"));
  CHECK(changed_keys(settings, loaded) == Texts{});
  CHECK(loaded.names("sensors") == Texts{"z", "bare", "a"});
  CHECK(loaded.number("controller.gain") == 0.1 + 0.2);
  const auto saved_name = [&](const char* key) {
    return std::filesystem::path(loaded.array(key).source).filename().string();
  };
  CHECK(saved_name("sensors.z.dark").starts_with("null.sensors.z.dark."));
  CHECK(read_file("new/saved/" + saved_name("sensors.z.subapertures")) ==
        "x0,y0,width,height\n0,1,2,3\n4095,5,6,7\n");

  CHECK_REFUSED(save_settings(Settings(), "new/saved"), "config.yaml: the file exists already");
  write_file(saved_name("sensors.z.dark"), "precious");
  CHECK_REFUSED(save_settings(settings, "."), ".fits: the file exists already");
  CHECK(read_file(saved_name("sensors.z.dark")) == "precious");
  CHECK_FALSE(std::filesystem::exists(saved_name("mirrors.dm.limits.max")));
}

}  // namespace
}  // namespace aortc
