// Preloaded in place of librtlsdr, it is one dongle with no hardware behind it. The dongle hears
// noise and steady tones, at the offsets that its state and its crystal's error give them.
//   DONGLE_TONES  Their true frequencies in Hz, between blanks. Each has a quarter of full scale.
//   DONGLE_PPM    How fast its crystals run.
//   DONGLE_TUNER  1 for an E4000, 5 for an R820T, or 6 for an R828D with a crystal of 16 MHz.
//   DONGLE_STATE  A file that is kept up to date with its switches, as JSON.
// Its tuner hears from 24 MHz up, and the Q input of its converter hears what is below.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <numbers>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr double kCrystalHz = 28.8e6;
constexpr double kLowestTunedHz = 24e6;
constexpr std::size_t kBlockBytes = std::size_t{1} << 18;
constexpr int kE4000 = 1;
constexpr int kR828D = 6;

std::string variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

int tuner() { return std::stoi(variable("DONGLE_TUNER", "5")); }
double tuner_crystal_hz() { return tuner() == kR828D ? 16e6 : kCrystalHz; }

/// What the dongle has been told.
struct State {
  std::uint32_t freq_hz = 0;
  std::uint32_t rate_hz = 2'048'000;
  double crystal_hz = kCrystalHz;
  double tuner_hz = tuner_crystal_hz();
  int ppm = 0;
  int manual_gain = 0;
  int gain = 0;
  int test_mode = 0;
  int digital_agc = 0;
  int direct_sampling = 0;
  int offset_tuning = 0;
  int bias_tee = 0;

  /// Empty if the tone is out of the band.
  [[nodiscard]] std::optional<double> turns_a_sample(double tone_hz) const {
    if (direct_sampling != (tone_hz < kLowestTunedHz ? 2 : 0)) return std::nullopt;
    const double error = (1e6 + std::stod(variable("DONGLE_PPM", "0"))) / (1e6 + ppm);
    const double converter = error * kCrystalHz / crystal_hz;
    const double mixer = direct_sampling != 0 ? converter : error * tuner_crystal_hz() / tuner_hz;
    const double turns = (tone_hz - freq_hz * mixer) / (rate_hz * converter);
    return std::abs(turns) < 0.5 ? std::optional(turns) : std::nullopt;
  }
};

std::mutex state_mutex;
State state;
std::atomic<bool> cancelled;

State now() {
  const std::lock_guard lock(state_mutex);
  return state;
}

/// A command takes a while, as it does over USB.
template <class Change>
int command(Change change) {
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const std::lock_guard lock(state_mutex);
  change();
  const std::string path = variable("DONGLE_STATE", "");
  if (path.empty()) return 0;
  std::ofstream(path + ".new") << R"({"manual_gain":)" << state.manual_gain << R"(,"gain":)"
                               << state.gain << R"(,"digital_agc":)" << state.digital_agc
                               << R"(,"offset_tuning":)" << state.offset_tuning << R"(,"bias_tee":)"
                               << state.bias_tee << "}";
  return std::rename((path + ".new").c_str(), path.c_str());
}

class Air {
 public:
  Air() {
    std::istringstream words(variable("DONGLE_TONES", ""));
    for (double hz = 0; words >> hz;) tones_.push_back({hz, 32});
  }

  void fill(std::vector<unsigned char>& block, const State& told) {
    std::vector<std::complex<double>> sum(block.size() / 2);
    for (Tone& tone : tones_) {
      const std::optional<double> turns = told.turns_a_sample(tone.hz);
      if (!turns) continue;
      const std::complex<double> step = std::polar(1.0, 2 * std::numbers::pi * *turns);
      for (std::complex<double>& sample : sum) sample += (tone.phasor *= step);
    }
    for (std::size_t i = 0; i < block.size(); ++i) {
      const double value = (i % 2 == 0 ? sum[i / 2].real() : sum[i / 2].imag()) + noise_(random_);
      const double code = std::clamp(128 + value * (told.digital_agc != 0 ? 2 : 1), 0.0, 255.0);
      block[i] =
          told.test_mode != 0 ? static_cast<unsigned char>(i) : static_cast<unsigned char>(code);
    }
  }

 private:
  struct Tone {
    double hz;
    std::complex<double> phasor;
  };

  std::vector<Tone> tones_;
  std::mt19937 random_;
  std::normal_distribution<double> noise_{0, 12};
};

}  // namespace

extern "C" {

std::uint32_t rtlsdr_get_device_count() { return 1; }
const char* rtlsdr_get_device_name(std::uint32_t) { return "Stand-in"; }
int rtlsdr_get_index_by_serial(const char*) { return 0; }

int rtlsdr_get_device_usb_strings(std::uint32_t, char* maker, char* product, char* serial) {
  for (char* text : {maker, product, serial}) std::copy_n("1", 2, text);
  return 0;
}

int rtlsdr_open(void** device, std::uint32_t) {
  *device = &state;
  return 0;
}

int rtlsdr_get_tuner_gains(void*, int* gains) {
  if (gains != nullptr) std::ranges::copy(std::initializer_list<int>{0, 496}, gains);
  return 2;
}

int rtlsdr_close(void*) { return 0; }
int rtlsdr_reset_buffer(void*) { return 0; }
int rtlsdr_set_tuner_bandwidth(void*, std::uint32_t) { return 0; }
int rtlsdr_set_tuner_if_gain(void*, int, int) { return 0; }
int rtlsdr_get_tuner_type(void*) { return tuner(); }
int rtlsdr_get_tuner_gain(void*) { return now().gain; }
int rtlsdr_get_freq_correction(void*) { return now().ppm; }
std::uint32_t rtlsdr_get_center_freq(void*) { return now().freq_hz; }
std::uint32_t rtlsdr_get_sample_rate(void*) { return now().rate_hz; }

int rtlsdr_set_freq_correction(void*, int ppm) {
  return command([=] { state.ppm = ppm; });
}
int rtlsdr_set_tuner_gain_mode(void*, int on) {
  return command([=] { state.manual_gain = on; });
}
int rtlsdr_set_tuner_gain(void*, int gain) {
  return command([=] { state.gain = gain; });
}
int rtlsdr_set_testmode(void*, int on) {
  return command([=] { state.test_mode = on; });
}
int rtlsdr_set_agc_mode(void*, int on) {
  return command([=] { state.digital_agc = on; });
}
int rtlsdr_set_bias_tee(void*, int on) {
  return command([=] { state.bias_tee = on; });
}

int rtlsdr_set_center_freq(void*, std::uint32_t hz) {
  if (hz < kLowestTunedHz && now().direct_sampling == 0) return -1;
  return command([=] { state.freq_hz = hz; });
}

int rtlsdr_set_sample_rate(void*, std::uint32_t hz) {
  const bool possible = (hz > 225'000 && hz <= 300'000) || (hz > 900'000 && hz <= 3'200'000);
  return possible ? command([=] { state.rate_hz = hz; }) : -EINVAL;
}

/// Either way, the tuner forgets its gain.
int rtlsdr_set_direct_sampling(void*, int input) {
  return command([=] {
    state.direct_sampling = input;
    state.manual_gain = state.gain = 0;
  });
}

int rtlsdr_set_offset_tuning(void*, int on) {
  if (tuner() != kE4000 || now().direct_sampling != 0) return -2;
  return command([=] { state.offset_tuning = on; });
}

/// A 0 leaves the converter's crystal as it is, but gives the tuner the converter's.
int rtlsdr_set_xtal_freq(void*, std::uint32_t converter_hz, std::uint32_t tuner_hz) {
  return command([=] {
    if (converter_hz != 0) state.crystal_hz = converter_hz;
    state.tuner_hz = tuner_hz != 0 ? tuner_hz : state.crystal_hz;
  });
}

/// It is never faster than a real one, and does not catch up after a delay.
int rtlsdr_read_async(void*, void (*deliver)(unsigned char*, std::uint32_t, void*), void* context,
                      std::uint32_t, std::uint32_t bytes) {
  std::vector<unsigned char> block(bytes != 0 ? bytes : kBlockBytes);
  cancelled = false;
  for (Air air; !cancelled;) {
    const State told = now();
    air.fill(block, told);
    std::this_thread::sleep_for(
        std::chrono::duration<double>(static_cast<double>(block.size()) / 2 / told.rate_hz));
    deliver(block.data(), static_cast<std::uint32_t>(block.size()), context);
  }
  return 0;
}

int rtlsdr_cancel_async(void*) {
  cancelled = true;
  return 0;
}
}
