#include <cstdlib>
#include <fstream>

#include "bench/doctor/stalls.hpp"
#include "tests/support/catch.hpp"

namespace aortc::doctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAddress = "0000:c1:00.0";

// A made-up machine with nothing wrong: two NUMA nodes, cores 6 and 7 isolated, and a GPU beside them.
class Machine {
 public:
  Machine() {
    std::string name = fs::temp_directory_path() / "aortc-doctor-XXXXXX";
    root_ = mkdtemp(name.data());
    write(cpu + "online", "0-7");
    write(cpu + "isolated", "6-7");
    write(cpu + "nohz_full", "6-7");
    for (const std::string core : {"cpu6", "cpu7"}) {
      write(cpu + core + "/cpufreq/scaling_governor", "performance");
      write(cpu + core + "/cpuidle/state1/latency", "2");
      write(cpu + core + "/cpuidle/state1/disable", "0");
      write(cpu + core + "/cpuidle/state2/latency", "170");
      write(cpu + core + "/cpuidle/state2/disable", "1");
    }
    write("proc/sys/kernel/sched_rt_runtime_us", "-1");
    write("proc/sys/kernel/sched_rt_period_us", "1000000");
    write("proc/100/limits",
          "Max open files    1024    4096    files\nMax locked memory    unlimited  unlimited");
    write("proc/100/status", "Name:\taortc\nUid:\t0\t0\t0\t0");
    link("proc/self", "100");
    open_device(100, "aortc", "/dev/nvidia1");
    open_device(200, "nvidia-persiste", "/dev/nvidia1");
    open_device(300, "python3", "/dev/nvidia10");
    write(std::string("proc/driver/nvidia/gpus/") + kAddress + "/information",
          "IRQ:  \t 16\nDevice Minor: \t 1");
    write(slot + "max_link_speed", "32.0 GT/s PCIe");
    write(card + "max_link_speed", "32.0 GT/s PCIe");
    write(card + "current_link_speed", "32.0 GT/s PCIe");
    write(card + "max_link_width", "16");
    write(card + "current_link_width", "16");
    write(card + "numa_node", "1");
    write(card + "local_cpulist", "4-7");
    link(std::string("sys/bus/pci/devices/") + kAddress, "../../../../" + card);
  }
  ~Machine() { fs::remove_all(root_); }

  void write(const fs::path& path, const std::string& text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }
  void link(const fs::path& path, const fs::path& target) const {
    fs::create_directories((root_ / path).parent_path());
    fs::create_symlink(target, root_ / path);
  }
  void open_device(int pid, const std::string& name, const std::string& device) const {
    write("proc/" + std::to_string(pid) + "/comm", name);
    link("proc/" + std::to_string(pid) + "/fd/9", device);
  }
  void erase(const fs::path& path) const { fs::remove_all(root_ / path); }
  Node node() const { return Node(root_); }

  // A line for each finding that is not ok.
  std::string complaints() const {
    std::string lines;
    for (const auto& findings : {check_gpu(node(), needs, gpu, obstacle), check_host(node(), needs)}) {
      for (const Finding& finding : findings) {
        if (finding.level != Level::ok) lines += line(finding);
      }
    }
    return lines;
  }
  static std::string line(const Finding& finding) {
    const std::string levels[] = {"ok", "note", "warn", "fail"};
    return levels[static_cast<size_t>(finding.level)] + " " + finding.topic + ": " + finding.found + " -> " +
           finding.advice + "\n";
  }

  const std::string cpu = "sys/devices/system/cpu/";
  const std::string slot = "sys/devices/pci0000:c0/0000:c0:01.1/";
  const std::string card = slot + kAddress + "/";
  Needs needs{.engine = EngineKind::graph, .cores = {6, 7}, .spin = true};
  std::optional<GpuInfo> gpu = GpuInfo{"H100", kAddress, 12040, false};
  std::optional<std::string> obstacle;

 private:
  fs::path root_;
};

// The text is one line that starts with the first part and holds the others.
void expect_one(const std::string& text, const std::vector<std::string>& parts) {
  INFO(text);
  CHECK(text.find('\n') == text.size() - 1);
  CHECK(text.starts_with(parts[0]));
  for (const auto& part : parts) CHECK(text.find(part) != std::string::npos);
}

TEST_CASE("doctor reads and writes the kernel's lists of cores") {
  CHECK(parse_cores("0-2,5,8-9") == Cores{0, 1, 2, 5, 8, 9});
  CHECK(format_cores({0, 1, 2, 5, 8, 9}) == "0-2,5,8-9");
  for (const char* nothing : {"", "(null)", "3-1", "-1", "0-99999999999", "nan"}) {
    CHECK(parse_cores(nothing).empty());
  }
}

TEST_CASE_METHOD(Machine, "doctor finds nothing wrong with a tuned machine") {
  CHECK(complaints().empty());
  expect_one(line(check_gpu(node(), needs, gpu, obstacle)[0]), {"ok driver", "H100", "CUDA 12.4"});
}

TEST_CASE_METHOD(Machine, "doctor names each fault of the host, and no other") {
  SECTION("a shared core") {
    write(cpu + "isolated", "2,7");
    expect_one(complaints(), {"warn isolation", "run on core 6", "nohz_full=2,6-7"});
  }
  SECTION("a timer tick") {
    write(cpu + "nohz_full", "(null)");
    expect_one(complaints(), {"warn isolation", "tick interrupts cores 6-7"});
  }
  SECTION("an offline core") {
    write(cpu + "online", "0-6");
    expect_one(complaints(), {"fail cores", "core 7", "from 0-6"});
  }
  SECTION("a slow governor") {
    write(cpu + "cpu7/cpufreq/scaling_governor", "powersave");
    write(cpu + "cpu1/cpufreq/scaling_governor", "ondemand");
    expect_one(complaints(), {"warn governor: powersave on core 7 ", "-c 7 frequency-set -g performance"});
  }
  SECTION("a deep idle state") {
    write(cpu + "cpu6/cpuidle/state2/disable", "0");
    expect_one(complaints(), {"warn idle states", "170 us on core 6", "-c 6 idle-set"});
  }
  SECTION("throttling, if the loop spins") {
    write("proc/sys/kernel/sched_rt_runtime_us", "950000");
    expect_one(complaints(), {"warn throttling", "50 ms in every 1000", "sched_rt_runtime_us=-1"});
    needs.spin = false;
    CHECK(complaints().empty());
  }
  SECTION("little locked memory") {
    write("proc/100/limits", "Max locked memory         8388608              unlimited            bytes");
    expect_one(complaints(), {"note locked memory", "8 MiB", "limits.conf"});
  }
  SECTION("no pinning") {
    needs.cores.clear();
    expect_one(line(check_host(node(), needs)[0]), {"warn cores", "0-7"});
    expect_one(line(check_host(node(), needs)[1]), {"warn isolation", "realtime.cores: [6]"});
  }
}

TEST_CASE_METHOD(Machine, "doctor names each fault of the GPU, and no other") {
  SECTION("no driver") {
    gpu.reset();
    obstacle = "no NVIDIA driver is installed";
    expect_one(complaints(), {"fail driver", *obstacle, "engine: cpu"});
    needs.engine.reset();
    expect_one(complaints(), {"note driver", *obstacle});
  }
  SECTION("a display") {
    gpu->display_watchdog = true;
    expect_one(complaints(), {"warn display", "gpu.launch: host"});
  }
  SECTION("another user") {
    open_device(400, "train.py", "/dev/nvidia1");
    expect_one(complaints(), {"warn GPU users: /dev/nvidia1 is open in train.py (400) ->"});
  }
  SECTION("users that cannot be seen") {
    write("proc/100/status", "Uid:\t1000\t1000\t1000\t1000");
    expect_one(complaints(), {"note GPU users", "as root"});
  }
  SECTION("a narrow link") {
    write(card + "current_link_width", "4");
    expect_one(complaints(), {"warn PCIe: x4 at 32 GT/s", "x16"});
  }
  SECTION("a slow link, which only a slow slot makes a fault") {
    write(card + "current_link_speed", "2.5 GT/s PCIe");
    expect_one(complaints(), {"note PCIe: x16 at 2.5 GT/s", "idle"});
    write(slot + "max_link_speed", "8.0 GT/s PCIe");
    expect_one(complaints(), {"warn PCIe", "slot"});
  }
  SECTION("the other socket") {
    write(card + "local_cpulist", "0-3,7");
    expect_one(complaints(), {"warn NUMA", "core 6", "from 0-3,7", "NUMAMask=1"});
  }
}

TEST_CASE_METHOD(Machine, "doctor does not call ok what it cannot read") {
  erase("sys");
  erase("proc");
  for (const auto& findings : {check_gpu(node(), needs, gpu, obstacle), check_host(node(), needs)}) {
    for (const Finding& finding : findings) {
      CAPTURE(finding.topic);
      CHECK((finding.level == Level::ok) == (finding.topic == "driver" || finding.topic == "display"));
    }
  }
}

TEST_CASE_METHOD(Machine, "doctor counts stalls and holds them against the deadline") {
  const std::vector<int64_t> delays_ns{50, 20'000, 20'001, 150'000, 30, 9'000'000};
  size_t done = 0;
  const auto clock_ns = [&] { return static_cast<int64_t>(done) * 100'000'000; };
  const Stalls stalls = count_stalls(500'000'000, clock_ns, [&] { return delays_ns.at(done++); });
  expect_one(line(judge_stalls(stalls, needs)), {"warn stalls: in 0.5 s", " 2 times", "150.0 us", "1000 us"});
  needs.deadline_ns = 1'500'000;
  CHECK(judge_stalls(stalls, needs).level == Level::ok);
}

TEST_CASE_METHOD(Machine, "doctor does not compete with a running loop") {
  write("proc/500/task/503/comm", "aortc-loop");
  expect_one(line(check_stalls(node(), needs, std::nullopt, 1)),
             {"note stalls: not measured", "process 500"});
}

}  // namespace
}  // namespace aortc::doctor
