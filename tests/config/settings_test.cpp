#include "config/settings.hpp"

#include <cmath>

#include "config/keys.hpp"
#include "formats/message.hpp"
#include "tests/support/files.hpp"

namespace aortc {
namespace {

using Doubles = std::vector<double>;
using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

Settings with_entries() {
  Settings settings("loop.yaml");
  settings.add_entry("sensors", "wfs", "loop.yaml:3");
  settings.add_entry("mirrors", "dm", "loop.yaml:9");
  return settings;
}

TEST_CASE("An error is one printable line") {
  CHECK(std::string(InputError("a.yaml:3", "name", "bad").what()) == "a.yaml:3: name: bad");
  CHECK(std::string(InputError("", "", "two\nlines").what()) == "two\\nlines");
  CHECK(InputError("", "k\xff", "bad").key() == "k\\xff");
  CHECK(printable("µ 望 🔭") == "µ 望 🔭");
  CHECK(printable("\x1b[2J\xc2\x9b") == "\\x1b[2J\\xc2\\x9b");
  CHECK(printable("\xc0\xaf\xed\xa0\x80\xe2\x82") == "\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
  CHECK(excerpt(std::string(5000, 'x')) == "'" + std::string(80, 'x') + "...'");
}

TEST_CASE("Data types and states have names") {
  CHECK(name_of(DataType::int16) == "int16");
  CHECK(name_of(LoopState::hold) == "hold");
  CHECK(data_type_named("float64") == DataType{10});
  CHECK_FALSE(data_type_named("int8"));
}

TEST_CASE("Rounding to float32 goes the way asked") {
  CHECK(to_float32(0.1, Rounding::nearest) == 0x1.99999ap-4F);
  CHECK(to_float32(0.1, Rounding::down) == 0x1.999998p-4F);
  CHECK(to_float32(-0.1, Rounding::up) == -0x1.999998p-4F);
  CHECK(to_float32(0.5, Rounding::up) == 0.5F);
}

TEST_CASE("Every default is valid") {
  Settings settings;
  for (const char* list : kLists) settings.add_entry(list, "NAME");
  for (const KeySpec& spec : schema()) {
    const std::string key = key_for_entry(spec.path, "NAME");
    CAPTURE(key);
    if (!spec.fallback.empty()) CHECK_NOTHROW(settings.value(key));
  }
}

TEST_CASE("A missing value is reported at the nearest section") {
  Settings settings = with_entries();
  CHECK(settings.number("safety.hold_s") == 10);
  CHECK_FALSE(settings.has("safety"));
  CHECK_REFUSED(settings.number("rate_hz"), "loop.yaml: rate_hz: missing, expected a number from 0.01 to");
  CHECK_REFUSED(settings.value("mirrors.dm.limits.min"), "loop.yaml:9: mirrors.dm.limits.min: missing");
  settings.mark_section("mirrors.dm.limits", "loop.yaml:12");
  CHECK_REFUSED(settings.value("mirrors.dm.limits.min"), "loop.yaml:12: ");
  CHECK_REFUSED(settings.value("gpu"), "found a section, expected one of the keys in it: device, launch");
  CHECK_REFUSED(settings.value("sensors.wfs.name"), "an entry's name");
}

TEST_CASE("An unknown key brings a suggestion") {
  Settings settings = with_entries();
  CHECK_REFUSED(settings.set("controller.gian", 1.0), "did you mean 'controller.gain'?");
  CHECK_REFUSED(settings.set("gain", 1.0), "did you mean 'controller.gain'?");
  CHECK_REFUSED(settings.set("rate", 1.0), "did you mean 'rate_hz'?");
  CHECK_REFUSED(settings.set("sensors.wfs.threshold", 1.0), "'sensors.wfs.centroid.threshold'?");
  CHECK_REFUSED(settings.set("sensors.wsf.dark", 1.0), "named 'wsf'; did you mean 'wfs'?");
  CHECK_REFUSED(settings.erase("mirrors.dm.limit"), "did you mean 'mirrors.dm.limits'?");
  CHECK_REFUSED(settings.set("", 1.0), "unknown key");
}

TEST_CASE("Asking whether a key was given refuses one that the table lacks") {
  const Settings settings = with_entries();
  CHECK_REFUSED(settings.has("controller.gian"), "did you mean 'controller.gain'?");
  CHECK_REFUSED(settings.has("sensors.wfs.source.create"), "unknown key");
  CHECK_REFUSED(settings.refuse_if_given("mirrors.dm.limit", "a map"), "unknown key");
  for (const char* key :
       {"offloads", "sensors.other", "sensors.other.dark", "control.curve", "mirrors.dm.offsets.ncpa"})
    CHECK_FALSE(settings.has(key));
}

TEST_CASE("An array that a map may cover is checked where it is used") {
  const std::string key = "mirrors.dm.limits.step";
  Settings settings = with_entries();
  settings.set(key, Array::from({3}, {1, 0, NAN}));
  const auto at_cell = [&](uint32_t cell) {
    return settings.gather(key, settings.array(key), 3, std::array{cell});
  };
  CHECK(at_cell(0) == std::vector{1.0F});
  CHECK_REFUSED(at_cell(2), "found nan at index [2]");
  CHECK_REFUSED(settings.vector(key, 3, "actuator"), "found 0 at index [1]");
}

TEST_CASE("A refused value leaves the old one") {
  Settings settings = with_entries();
  settings.set("controller.leak", 0.25);
  const Settings before = settings;
  CHECK_REFUSED(settings.set("controller.leak", 1.5, "request"),
                "request: controller.leak: found 1.5, expected a number from 0 to 1");
  CHECK_REFUSED(settings.set("controller.leak", std::nan("")), "found nan");
  CHECK_REFUSED(settings.set("controller.leak", true), "found true");
  CHECK_REFUSED(settings.set("controller.gain", 1e39), "float32");
  CHECK_REFUSED(settings.set("cpu.threads", 1.5), "whole number");
  CHECK_REFUSED(settings.set("mirrors.dm.limits.step", 1e-60), "above 0");
  CHECK_REFUSED(settings.set("controller.leak", Array::from({2}, {1, 2})), "found 2 at index [1]");
  CHECK_REFUSED(settings.set("controller.gain", Doubles{1, 1e300}), "found 1e+300 at index [1]");
  CHECK_REFUSED(settings.set("mirrors.dm.offset", Doubles{}), "an empty list");
  CHECK_REFUSED(settings.set("mirrors.dm.offset", Array::from({3}, {1})), "1 values for shape (3,)");
  CHECK_REFUSED(settings.set("sensors.wfs.subapertures.grid", Doubles{1, 2, 3}), "a list of 3");
  CHECK_REFUSED(settings.set("sensors.wfs.subapertures.size", Doubles{2, 2.5}), "2.5 at index [1]");
  CHECK_REFUSED(settings.set("sensors.wfs.subapertures", Doubles{0, 0, 0, 4}), "0 as width of box 0");
  for (const char* endpoint : {"wfs.sock", "ipc://", "udp://a:1", "tcp://a", "tcp://a:", "tcp://a:65536"}) {
    CHECK_REFUSED(settings.set("control.zmq", std::string(endpoint)),
                  "expected ipc://PATH or tcp://HOST:PORT");
  }
  CHECK(changed_keys(before, settings).empty());
}

TEST_CASE("A non-finite value is found anywhere in a large array") {
  const size_t position = GENERATE(0, 1023, 1024, 2999);
  Floats values(3000, 1);
  values[position] = GENERATE(NAN, INFINITY, -INFINITY);
  CHECK_REFUSED(Settings().set("reconstructor.matrix", Array::from({3, 1000}, values)),
                "[" + std::to_string(position / 1000) + ", " + std::to_string(position % 1000) + "]");
}

TEST_CASE("Natural alternatives are normalised") {
  Settings settings = with_entries();
  settings.set("sensors.wfs.subapertures.pitch", 6.5);
  CHECK(settings.pair("sensors.wfs.subapertures.pitch") == std::array{6.5, 6.5});
  settings.set("sensors.wfs.subapertures.grid", Array::from({1, 2}, {3, 4}));
  CHECK(settings.pair("sensors.wfs.subapertures.grid") == std::array{3.0, 4.0});
  settings.set("control.curve.clients", Doubles{});
  CHECK(settings.texts("control.curve.clients").empty());
  settings.set("realtime.cores", Texts{});
  CHECK(settings.numbers("realtime.cores").empty());
  settings.set("engine", std::string("CPU"));
  CHECK(settings.text("engine") == "cpu");
  for (const char* endpoint : {"inproc://a", "ipc://@a", "ipc:///run/a", "tcp://*:5000", "tcp://[::1]:*"}) {
    settings.set("control.zmq", std::string(endpoint));
    CHECK(settings.text("control.zmq") == endpoint);
  }
}

TEST_CASE("Limits round inward") {
  Settings settings = with_entries();
  settings.set("mirrors.dm.limits.min", -0.1);
  settings.set("mirrors.dm.limits.max", Doubles{0.1});
  CHECK(settings.vector("mirrors.dm.limits.min", 1, "actuator") == Floats{-0x1.999998p-4F});
  CHECK(settings.vector("mirrors.dm.limits.max", 1, "actuator") == Floats{0x1.999998p-4F});
}

TEST_CASE("A box table and a grid replace each other") {
  Settings settings = with_entries();
  settings.set("sensors.wfs.subapertures.grid", 2.0);
  settings.set("sensors.wfs.subapertures", Doubles{0, 0, 4, 4, 4, 0, 4, 4});
  CHECK_FALSE(settings.has("sensors.wfs.subapertures.grid"));
  CHECK(std::get<Array>(settings.value("sensors.wfs.subapertures")).shape == std::vector<size_t>{2, 4});
  settings.set("sensors.wfs.subapertures.size", 2.0);
  CHECK_FALSE(settings.given().contains("sensors.wfs.subapertures"));
}

TEST_CASE("Arrays are fitted to the shape that is needed") {
  Settings settings = with_entries();
  const Floats six{1, 2, 3, 4, 5, 6};
  for (const std::vector<size_t>& shape : {std::vector<size_t>{6}, {1, 6}, {6, 1}}) {
    settings.set("sensors.wfs.dark", Array::from(shape, six));
    CHECK(settings.vector("sensors.wfs.dark", 6, "pixel") == six);
    CHECK(settings.image("sensors.wfs.dark", 3, 2) == six);
    CHECK(settings.matrix("sensors.wfs.dark", 1, 6, "").shape == std::vector<size_t>{1, 6});
    CHECK_REFUSED(settings.matrix("sensors.wfs.dark", 2, 3, "(a, b)"), "expected shape (2, 3) as (a, b)");
  }
  const Array matrix = Array::from({2, 3}, six, "m.fits");
  settings.set("sensors.wfs.dark", matrix);
  CHECK(settings.matrix("sensors.wfs.dark", 2, 3, "").values.data() == matrix.values.data());
  CHECK_REFUSED(settings.matrix("sensors.wfs.dark", 3, 2, "(a, b)"),
                "found shape (2, 3) in m.fits, expected shape (3, 2) as (a, b); it looks transposed");
  CHECK_REFUSED(settings.image("sensors.wfs.dark", 2, 3), "transposed");
  CHECK_REFUSED(settings.vector("sensors.wfs.dark", 6, "slope"), "a value for each slope");
  CHECK(settings.image("sensors.wfs.flat", 2, 1) == Floats{1, 1});
  CHECK_REFUSED(settings.matrix("sensors.wfs.flat", 2, 2, ""), "found one number");
}

TEST_CASE("Entries have sound, distinct names, up to a limit") {
  Settings settings = with_entries();
  CHECK_REFUSED(settings.add_entry("sensors", "wfs"), "found 'wfs' again");
  for (const char* name : {"", "a b", "a[1]", "a.b", "*"})
    CHECK_REFUSED(settings.add_entry("sensors", name), "expected a name");
  for (int i = 1; i < 16; ++i) settings.add_entry("sensors", std::to_string(i));
  CHECK_REFUSED(settings.add_entry("sensors", "more"), "limit of 16");
  settings.set("sensors.1.dark", 1.0);
  settings.set("sensors.10.dark", 1.0);
  settings.erase("sensors.1");
  CHECK_FALSE(settings.has("sensors.1"));
  CHECK(settings.given().size() == 1);
}

TEST_CASE("Changes are found by value, defaults counted") {
  Settings before = with_entries();
  before.set("sensors.wfs.dark", Doubles{1, 2});
  before.set("sensors.wfs.flat", Doubles{1, 2});
  before.set("rate_hz", 100.0);
  Settings after = before;
  after.set("controller.leak", 0.0);
  after.set("sensors.wfs.dark", Array::from({2}, {1, 2}, "other.fits"));
  after.set("sensors.wfs.flat", Doubles{1, 3});
  after.erase("rate_hz");
  after.add_entry("mirrors", "tip");
  CHECK(changed_keys(before, after) == Texts{"mirrors", "rate_hz", "sensors.wfs.flat"});
}

}  // namespace
}  // namespace aortc
