#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "config/quantity.hpp"
#include "config/settings.hpp"
#include "config/text.hpp"
#include "tools/chirpctl/child_process.hpp"
#include "tools/chirpctl/client.hpp"
#include "tools/chirpctl/columns.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/console.hpp"
#include "tools/chirpctl/event_table.hpp"
#include "tools/chirpctl/interrupt.hpp"
#include "tools/chirpctl/scene.hpp"
#include "tools/chirpctl/sender.hpp"

namespace chirpd::chirpctl {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using config::format_quantity;
using config::Unit;
using Found = EventView::Detection;

constexpr double kSampleRateHz = 1e6;
constexpr std::int64_t kFrameSamples = 4096;
constexpr const char* kBank = "-3M:3M";
constexpr double kTimeoutS = 120;

config::Command command() {
  return {"chirpctl demo",
          "[settings]",
          "Starts a real chirpd on private endpoints, sends it a second of noise with five signals "
          "in it over ZeroMQ, subscribes to its events, and shows what was found beside what was "
          "sent. It exits with 1 if a signal is missed. chirpd is looked for beside chirpctl, then "
          "on PATH.",
          {},
          {config::Topic::backend}};
}

std::string find_daemon() {
  std::error_code ignored;
  std::vector<fs::path> folders{fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  if (const char* path = std::getenv("PATH")) {
    for (const std::string_view folder : config::split(path, ':')) folders.emplace_back(folder);
  }
  for (const fs::path& folder : folders) {
    const fs::path file = folder / "chirpd";
    if (!folder.empty() && fs::is_regular_file(file, ignored) &&
        ::access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  throw std::runtime_error("chirpd is neither beside chirpctl nor on PATH.");
}

/// Holds the sockets and the log, where no other user can reach them.
class PrivateFolder {
 public:
  PrivateFolder() {
    constexpr std::size_t kLongestBase = 70;  // A socket's whole path may have 107 bytes.
    const std::string base = fs::temp_directory_path();
    path_ = (base.size() <= kLongestBase ? base : "/tmp") + "/chirpd-demo-XXXXXX";
    if (::mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string log() const { return path_ + "/log"; }
  [[nodiscard]] std::string endpoint(std::string_view name) const {
    return fmt::format("ipc://{}/{}", path_, name);
  }

 private:
  std::string path_;
};

/// A daemon of our own, and the three ways in which any client talks to one.
class Session {
 public:
  Session(const Scene& scene, const config::CommandLine& line)
      : daemon_(daemon_words(scene, line), {.err = folder_.log()}),
        subscriber_(folder_.endpoint("publish")) {
    // A subscriber misses what is published before it has joined.
    collect_until("health");
  }

  [[nodiscard]] std::string backend() const {
    return backend_text(ask(folder_.endpoint("control"), "status", kTimeoutS).object);
  }

  std::vector<Found> search(const Scene& scene) {
    Sender sender(folder_.endpoint("listen"), kTimeoutS);
    SceneRenderer renderer(scene);
    while (renderer.samples() < scene.samples && !interrupted()) {
      const io::Header header{.sample = renderer.samples()};
      sender.send(header, renderer.next(1 << 15));
    }
    sender.finish();
    return collect_until("end");
  }

 private:
  [[nodiscard]] std::vector<std::string> daemon_words(const Scene& scene,
                                                      const config::CommandLine& line) const {
    std::vector<std::string> words{
        find_daemon(), fmt::format("--format={}", dsp::to_string(scene.input.format)),
        fmt::format("--sample-rate={}", kSampleRateHz), fmt::format("--fft-size={}", kFrameSamples),
        fmt::format("--chirp-rates={}", kBank)};
    for (const char* name : {"listen", "publish", "control"}) {
      words.push_back(fmt::format("--{}={}", name, folder_.endpoint(name)));
    }
    for (const config::Assignment& setting : line.settings) {
      words.push_back(fmt::format("--{}={}", setting.name, setting.value));
    }
    return words;
  }

  std::vector<Found> collect_until(std::string_view type) {
    const auto deadline = std::chrono::steady_clock::now() + kTimeoutS * 1s;
    std::vector<Found> found;
    while (std::chrono::steady_clock::now() < deadline) {
      if (interrupted()) throw std::runtime_error("interrupted");
      const auto event = view_event(subscriber_.next(50ms).value_or(""));
      if (!event) {
        check_daemon();
      } else if (event->type == type) {
        return found;
      } else if (event->detection) {
        found.push_back(*event->detection);
      }
    }
    throw std::runtime_error(fmt::format("chirpd gave no {} event in {} s.", type, kTimeoutS));
  }

  void check_daemon() {
    const auto status = daemon_.wait(0ms);
    if (!status) return;
    std::ostringstream log;
    log << "chirpd exited with status " << *status << ".\n" << std::ifstream(folder_.log()).rdbuf();
    if (*status == 2) throw config::Error(log.str());
    throw std::runtime_error(log.str());
  }

  PrivateFolder folder_;
  ChildProcess daemon_;
  Subscriber subscriber_;
};

/// Within a frame in time, three bins in frequency, and three bins a frame in rate.
bool matches(const Chirp& sent, const Found& found) {
  constexpr double kBinHz = kSampleRateHz / kFrameSamples;
  const double late = static_cast<double>(found.sample - sent.sample) +
                      static_cast<double>(found.samples - sent.samples) / 2;
  const double expected_hz = sent.offset_hz + sent.rate_hz_s * late / kSampleRateHz;
  return std::abs(late) <= static_cast<double>(sent.samples) / 2 + kFrameSamples &&
         std::abs(found.offset_hz - expected_hz) <= 3 * kBinHz &&
         std::abs(found.rate_hz_s - sent.rate_hz_s) <= 3 * kBinHz * kBinHz;
}

template <typename Signal>
Row row(std::string label, const Signal& signal, std::string_view snr_of) {
  const auto ms = [](std::int64_t samples) {
    return fmt::format("{:.1f} ms", 1e3 * static_cast<double>(samples) / kSampleRateHz);
  };
  return {std::move(label),
          ms(signal.sample),
          ms(signal.samples),
          frequency_text(signal.offset_hz),
          fmt::format("{} kHz/s", std::lround(signal.rate_hz_s / 1e3)),
          fmt::format("{:.1f} dB {}", signal.snr_db, snr_of)};
}

/// Prints each signal above its detection, and gives the number that were missed.
std::size_t compare(const Scene& scene, std::vector<Found> found) {
  std::ranges::stable_sort(found, std::greater{}, &Found::snr_db);
  std::vector<Row> rows{{"", "start", "duration", "frequency", "chirp rate", "SNR"}};
  std::size_t missed = 0;
  for (const Chirp& sent : scene.chirps) {
    rows.push_back(row("sent", sent, "in a sample"));
    const auto match =
        std::ranges::find_if(found, [&](const Found& f) { return matches(sent, f); });
    if (match == found.end()) {
      rows.push_back({"MISSED"});
      ++missed;
    } else {
      rows.push_back(row("found", *match, "in its cell"));
      found.erase(match);
    }
    rows.emplace_back();
  }
  for (const Found& other : found) rows.push_back(row("extra", other, "in its cell"));
  if (!found.empty()) rows.emplace_back();
  print_result(columns(rows));
  print_result(fmt::format("Found {} of {} signals, and {} else.\n", scene.chirps.size() - missed,
                           scene.chirps.size(),
                           found.empty() ? "nothing" : std::to_string(found.size())));
  return missed;
}

}  // namespace

int run_demo(std::span<const std::string> args) {
  const config::CommandLine line = config::parse_command_line(command(), args);
  if (line.reply) return reply(*line.reply);
  static_cast<void>(config::load_settings(line));  // Refuses a wrong one before a daemon starts.
  const Scene scene = built_in_scene({dsp::parse_sample_format("ci16").value(), kSampleRateHz});

  catch_interrupts();
  std::vector<Found> found;
  {
    Session session(scene, line);
    note(fmt::format("started chirpd with --chirp-rates {}, on back end {}", kBank,
                     session.backend()));
    note(fmt::format("sending {} samples at {} over ZeroMQ", scene.samples,
                     format_quantity(kSampleRateHz, Unit::sample_rate)));
    found = session.search(scene);
  }
  return compare(scene, std::move(found)) == 0 ? 0 : 1;
}

}  // namespace chirpd::chirpctl
