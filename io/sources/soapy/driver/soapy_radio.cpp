#include "io/sources/soapy/driver/soapy_radio.hpp"

#include <fmt/format.h>

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Errors.hpp>
#include <SoapySDR/Logger.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <mutex>
#include <numeric>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "dsp/core/search.hpp"
#include "io/sources/radio/settings.hpp"
#include "io/sources/soapy/driver/soapy_settings.hpp"
#include "io/sources/soapy/kind.hpp"

namespace chirpd::io {
namespace {

using SoapySDR::Device;

constexpr int kRx = SOAPY_SDR_RX;
constexpr std::size_t kLeastReadSamples = 1024;
constexpr std::size_t kMostReadSamples = std::size_t{1} << 18;
constexpr long long kNsPerS = 1'000'000'000;

/// Time enough for a command to reach every channel.
constexpr long long kTimedStartLeadNs = 250'000'000;

/// Some drivers list the correction in ppm among the parts of the frequency. SoapySDR then
/// overwrites it when it tunes, and adds it to the frequency as if it were in Hz.
constexpr const char* kCorrectionPart = "CORR";

/// Such as `CS16`.
std::string soapy_name(dsp::SampleFormat format) {
  using Kind = dsp::SampleFormat::Kind;
  const char kind = format.kind == Kind::floating         ? 'F'
                    : format.kind == Kind::signed_integer ? 'S'
                                                          : 'U';
  return fmt::format("C{}{}", kind, format.bits);
}

/// What brings the driver's full scale to the format's, such as 16 for 12 bits within 16. A driver
/// scales any format but its native one itself.
int scale_for(const Device& device, dsp::SampleFormat format) {
  double full_scale = 0;
  if (device.getNativeStreamFormat(kRx, 0, full_scale) != soapy_name(format) ||
      format.kind != dsp::SampleFormat::Kind::signed_integer || !(full_scale >= 2)) {
    return 1;
  }
  return std::max(1, static_cast<int>(std::lround(std::ldexp(1, format.bits - 1) / full_scale)));
}

template <class Value>
void scale_up(std::span<std::byte> bytes, int scale) {
  using Limits = std::numeric_limits<Value>;
  using Wide = std::conditional_t<sizeof(Value) < 4, std::int32_t, std::int64_t>;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Value)) {
    Value value = 0;
    std::memcpy(&value, &bytes[at], sizeof(Value));
    value = static_cast<Value>(std::clamp<Wide>(Wide{value} * scale, Limits::min(), Limits::max()));
    std::memcpy(&bytes[at], &value, sizeof(Value));
  }
}

/// Of those that the driver lists; `rate_hz` itself if it lists none.
double nearest_rate(const Device& device, std::size_t channel, double rate_hz) {
  std::optional<double> nearest;
  for (const SoapySDR::Range& range : device.getSampleRateRange(kRx, channel)) {
    const double within = std::min(std::max(rate_hz, range.minimum()), range.maximum());
    if (!nearest || std::abs(within - rate_hz) < std::abs(*nearest - rate_hz)) nearest = within;
  }
  return nearest.value_or(rate_hz);
}

/// A driver may throw from any call. That must not leave a destructor, nor skip the next step.
template <class Step>
void try_to(Step step) noexcept {
  try {
    step();
  } catch (const std::exception&) {
    // The radio is being given up, and most often has already gone.
  }
}

/// While one exists, what SoapySDR and its drivers log goes through `warn`, which is paced and
/// never waits, in place of stderr. The handler is the process's, so the newest route takes all
/// lines.
class LogRoute {
 public:
  explicit LogRoute(Warn warn) : warn_(std::move(warn)) {
    static std::once_flag registered;
    std::call_once(registered, [] { SoapySDR::registerLogHandler(handle); });
    const std::lock_guard lock(mutex_);
    routes_.push_back(this);
  }
  LogRoute(const LogRoute&) = delete;
  LogRoute& operator=(const LogRoute&) = delete;
  ~LogRoute() {
    const std::lock_guard lock(mutex_);
    std::erase(routes_, this);
  }

 private:
  static void handle(SoapySDRLogLevel level, const char* message) {
    if (level == SOAPY_SDR_SSI) return;  // A letter for each overflow, which is a gap already.
    const std::lock_guard lock(mutex_);
    if (!routes_.empty()) routes_.back()->warn_(fmt::format("SoapySDR: {}", message));
  }

  static inline std::mutex mutex_;
  static inline std::vector<const LogRoute*> routes_;
  Warn warn_;
};

struct Unmake {
  void operator()(Device* device) const {
    try_to([device] { Device::unmake(device); });
  }
};

Device* make_device(const std::string& args) {
  try {
    return Device::make(args);
  } catch (const std::exception& error) {
    throw RadioError(fmt::format(
        "SoapySDR cannot open the radio ({}); is it plugged in and free, and is its driver module "
        "installed? SoapySDRUtil --find lists the radios",
        error.what()));
  }
}

class SoapyRadio final : public Radio {
 public:
  SoapyRadio(const dsp::Values& values, const RadioSettings& options,
             const dsp::SampleFacts& samples, const Warn& warn)
      : log_(warn),
        device_(make_device(soapy_arguments(values))),
        value_bytes_(samples.format.value().bytes()),
        channels_(static_cast<std::size_t>(samples.channels.value_or(1))) {
    if (const std::size_t present = device_->getNumChannels(kRx); present < channels_.size()) {
      throw RadioError(
          fmt::format("channels is {}, and the radio receives on {}", channels_.size(), present));
    }
    std::iota(channels_.begin(), channels_.end(), 0);
    for (const std::size_t channel : channels_) {
      set_antenna(channel, values.get<SoapySettings>().antenna);
      set_correction(channel, options.ppm, warn);
      set_rate(channel, samples.sample_rate_hz.value());
    }
    // Some depend on the rate, and some decide which frequencies can be had.
    write_driver_settings(*device_, values, channels_.size());
    for (const std::size_t channel : channels_) {
      if (samples.center_freq_hz) set_frequency(channel, *samples.center_freq_hz);
      set_gain(channel, options.gain_db, warn);
    }
    read_back(samples, samples.sample_rate_hz.value(), warn);

    const std::string format = soapy_name(samples.format.value());
    const std::vector<std::string> formats = device_->getStreamFormats(kRx, 0);
    if (!formats.empty() && std::ranges::count(formats, format) == 0) {
      throw RadioError(fmt::format("format asks for {}, and the driver offers {}", format,
                                   fmt::join(formats, ", ")));
    }
    scale_ = scale_for(*device_, samples.format.value());
    switch_bias_tee(*device_, options.bias_tee);
    stream_ = device_->setupStream(kRx, format, channels_);
  }

  ~SoapyRadio() override {
    if (active_) try_to([this] { device_->deactivateStream(stream_); });
    try_to([this] { device_->closeStream(stream_); });
  }

  Reading read() override {
    int flags = 0;
    long long time_ns = 0;
    int result = 0;
    try {
      if (!active_) activate();
      result = device_->readStream(stream_, planes_.data(), capacity_, flags, time_ns,
                                   std::chrono::microseconds(kRadioWait).count());
    } catch (const std::exception& error) {
      throw RadioError(fmt::format("the radio has failed: {}", error.what()));
    }
    if (result == 0 || result == SOAPY_SDR_TIMEOUT) return {};
    if (result == SOAPY_SDR_OVERFLOW || result == SOAPY_SDR_CORRUPTION) return {.overflow = true};
    if (result < 0) {
      throw RadioError(fmt::format("the radio has failed: {}", SoapySDR::errToStr(result)));
    }
    Reading reading{
        .samples = rescale(interleave(std::min(static_cast<std::size_t>(result), capacity_))),
        .header = tuned_,
        .cut = (flags & SOAPY_SDR_END_ABRUPT) != 0};
    if ((flags & SOAPY_SDR_HAS_TIME) != 0 && time_ns >= 0) {
      reading.header.time = {time_ns / kNsPerS, static_cast<std::int32_t>(time_ns % kNsPerS)};
    }
    return reading;
  }

 private:
  void set_antenna(std::size_t channel, const std::string& antenna) {
    if (antenna.empty()) return;
    const std::vector<std::string> antennas = device_->listAntennas(kRx, channel);
    if (std::ranges::count(antennas, antenna) == 0) {
      throw RadioError(fmt::format("antenna {} is not among the radio's: {}", antenna,
                                   fmt::join(antennas, ", ")));
    }
    device_->setAntenna(kRx, channel, antenna);
  }

  void set_correction(std::size_t channel, double ppm, const Warn& warn) {
    if (ppm == 0) return;
    if (!device_->hasFrequencyCorrection(kRx, channel)) {
      throw RadioError("the driver has no frequency correction; leave ppm out");
    }
    device_->setFrequencyCorrection(kRx, channel, ppm);
    const double actual = device_->getFrequencyCorrection(kRx, channel);
    if (std::abs(actual - ppm) > 0.01) {
      warn(fmt::format("the radio corrects by {:g} ppm, not the {:g} asked for", actual, ppm));
    }
  }

  /// Some drivers repeat any rate that they are told, while the radio stays at another. So a rate
  /// that is not listed holds only if the driver has chosen it, or is known to list too few.
  void set_rate(std::size_t channel, double rate_hz) {
    try {
      device_->setSampleRate(kRx, channel, rate_hz);
    } catch (const std::exception& error) {
      throw RadioError(fmt::format(
          "the driver refuses sample-rate {:.0f} ({}); the nearest that it lists is {:.0f}",
          rate_hz, error.what(), nearest_rate(*device_, channel, rate_hz)));
    }
    const bool repeated = std::abs(device_->getSampleRate(kRx, channel) - rate_hz) < 1;
    if (!repeated || device_->getDriverKey() == "HackRF") return;
    const double listed_hz = nearest_rate(*device_, channel, rate_hz);
    if (std::abs(listed_hz - rate_hz) >= 1) device_->setSampleRate(kRx, channel, listed_hz);
  }

  void set_frequency(std::size_t channel, double freq_hz) {
    SoapySDR::Kwargs args;
    if (std::ranges::count(device_->listFrequencies(kRx, channel), kCorrectionPart) > 0) {
      args[kCorrectionPart] = "IGNORE";
    }
    device_->setFrequency(kRx, channel, freq_hz, args);
  }

  [[nodiscard]] double frequency() const {
    std::vector<std::string> parts = device_->listFrequencies(kRx, 0);
    if (std::erase(parts, kCorrectionPart) == 0) return device_->getFrequency(kRx, 0);
    double sum_hz = 0;
    for (const std::string& part : parts) sum_hz += device_->getFrequency(kRx, 0, part);
    return sum_hz;
  }

  void set_gain(std::size_t channel, std::optional<double> gain_db, const Warn& warn) {
    const bool has_control = device_->hasGainMode(kRx, channel);
    if (has_control) device_->setGainMode(kRx, channel, !gain_db);
    if (gain_db) device_->setGain(kRx, channel, *gain_db);
    const double actual_db = device_->getGain(kRx, channel);
    if (gain_db && std::abs(actual_db - *gain_db) > 1) {
      warn(fmt::format("the radio's gain is {:g} dB, not the {:g} asked for", actual_db, *gain_db));
    } else if (!gain_db && !has_control) {
      warn(fmt::format("the radio has no automatic gain, and stays at {:g} dB; set gain",
                       actual_db));
    }
  }

  /// A radio takes the nearest values that it can. A driver that cannot tell them answers 0.
  void read_back(const dsp::SampleFacts& samples, double asked_rate_hz, const Warn& warn) {
    const double rate_hz = device_->getSampleRate(kRx, 0);
    const double freq_hz = frequency();
    if (rate_hz >= dsp::kMinSampleRateHz && rate_hz <= dsp::kMaxSampleRateHz) {
      tuned_.sample_rate_hz = rate_hz;
      if (std::abs(rate_hz - asked_rate_hz) >= 1) {
        warn(fmt::format(
            "the radio samples at {:.0f} Hz, not the {:.0f} asked for; events follow it", rate_hz,
            asked_rate_hz));
      }
    }
    if (freq_hz != 0 && std::abs(freq_hz) <= dsp::kMaxFrequencyHz) {
      tuned_.center_freq_hz = freq_hz;
      if (std::abs(freq_hz - samples.center_freq_hz.value_or(freq_hz)) >= 1) {
        warn(fmt::format(
            "the radio is tuned to {:.0f} Hz, not the {:.0f} asked for; events follow it", freq_hz,
            *samples.center_freq_hz));
      }
    }
  }

  void activate() {
    capacity_ = std::clamp(device_->getStreamMTU(stream_), kLeastReadSamples, kMostReadSamples);
    planar_.resize(capacity_ * value_bytes_ * channels_.size());
    if (channels_.size() > 1) interleaved_.resize(planar_.size());
    for (const std::size_t channel : channels_) {
      planes_.push_back(&planar_[channel * capacity_ * value_bytes_]);
    }
    // Channels stay in step only if they start at a set time, and UHD refuses to start them now.
    int result = SOAPY_SDR_NOT_SUPPORTED;
    if (channels_.size() > 1 && device_->hasHardwareTime()) {
      result = device_->activateStream(stream_, SOAPY_SDR_HAS_TIME,
                                       device_->getHardwareTime() + kTimedStartLeadNs);
    }
    if (result == SOAPY_SDR_NOT_SUPPORTED) result = device_->activateStream(stream_);
    if (result != 0) {
      throw RadioError(fmt::format("its stream does not start: {}", SoapySDR::errToStr(result)));
    }
    active_ = true;
  }

  [[nodiscard]] std::span<const std::byte> rescale(std::span<std::byte> values) const {
    if (scale_ == 1) return values;
    if (value_bytes_ == 2) scale_up<std::int8_t>(values, scale_);
    if (value_bytes_ == 4) scale_up<std::int16_t>(values, scale_);
    if (value_bytes_ == 8) scale_up<std::int32_t>(values, scale_);
    return values;
  }

  std::span<std::byte> interleave(std::size_t count) {
    const std::size_t channels = channels_.size();
    if (channels == 1) return std::span(planar_).first(count * value_bytes_);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t channel = 0; channel < channels; ++channel) {
        std::memcpy(&interleaved_[(i * channels + channel) * value_bytes_],
                    &planar_[(channel * capacity_ + i) * value_bytes_], value_bytes_);
      }
    }
    return std::span(interleaved_).first(count * channels * value_bytes_);
  }

  LogRoute log_;
  std::unique_ptr<Device, Unmake> device_;
  std::size_t value_bytes_;  ///< Of one channel at one instant.
  std::vector<std::size_t> channels_;
  Header tuned_;
  int scale_ = 1;
  SoapySDR::Stream* stream_ = nullptr;
  bool active_ = false;
  std::size_t capacity_ = 0;  ///< Samples in one read.
  std::vector<std::byte> planar_;
  std::vector<void*> planes_;
  std::vector<std::byte> interleaved_;
};

}  // namespace

bool has_soapy() { return true; }

std::unique_ptr<Radio> open_soapy(const dsp::Values& values, const Warn& warn,
                                  const std::function<bool()>& /*go_on*/) {
  try {
    return std::make_unique<SoapyRadio>(values, values.get<RadioSettings>(),
                                        values.get<dsp::SampleFacts>(), warn);
  } catch (const RadioError&) {
    throw;
  } catch (const std::exception& error) {
    throw RadioError(fmt::format("the driver refuses the settings: {}", error.what()));
  }
}

}  // namespace chirpd::io
