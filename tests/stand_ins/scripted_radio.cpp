// A SoapySDR driver module, `driver=scripted`, that plays a script and has no hardware behind it.
//   script   Steps between slashes: a count of samples, `overflow` (25 are lost), `slip` (25 are
//            lost with no word) or `fail`.
//   again    The script when `journal` exists already, as it does when the radio is reopened.
//   journal  A file that gets a word for each setting.
//   clock    If given, reads carry a time that runs this many times as fast as it should.
//   epoch    That time at the first sample, in seconds.
//   scale    Its full scale, if not 32768.
//   echo     If given, it lists 1000 and 3000 as its rates, repeats any other, and has this name.
//   start    `timed` has a clock at 7 s and refuses to start two channels now, as UHD does. `now`
//   has
//            a clock and refuses a timed start.
//   tee      The key of its bias tee, if it has one.
// It has two channels of CS16, in which I is the sample's index and Q is the channel.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Logger.hpp>
#include <SoapySDR/Registry.hpp>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <thread>

namespace {

using SoapySDR::ArgInfo;
using SoapySDR::Kwargs;
using Names = std::vector<std::string>;

constexpr long long kNowNs = 7'000'000'000;

ArgInfo setting(const std::string& key, ArgInfo::Type type, const Names& options = {},
                const SoapySDR::Range& range = {}) {
  ArgInfo info;
  info.key = key;
  info.type = type;
  info.options = options;
  info.range = range;
  return info;
}

double number(const Kwargs& args, const std::string& key, double fallback) {
  return args.contains(key) ? std::stod(args.at(key)) : fallback;
}

class ScriptedRadio final : public SoapySDR::Device {
 public:
  explicit ScriptedRadio(Kwargs args)
      : script_(args[std::ifstream(args["journal"]) ? "again" : "script"]),
        journal_(args["journal"], std::ios::app),
        clock_speed_(number(args, "clock", 0)),
        epoch_ns_(std::llround(number(args, "epoch", 0)) * 1'000'000'000),
        full_scale_(number(args, "scale", 32768)),
        echo_(args["echo"]),
        start_(args["start"]),
        tee_(args["tee"]) {}

  std::string getDriverKey() const override { return echo_; }
  bool hasHardwareTime(const std::string&) const override { return !start_.empty(); }
  long long getHardwareTime(const std::string&) const override { return kNowNs; }
  double getFrequencyCorrection(int, size_t) const override { return ppm_; }

  size_t getNumChannels(int) const override { return 2; }
  Names getStreamFormats(int, size_t) const override { return {"CS16"}; }
  Names listAntennas(int, size_t) const override { return {"A", "B"}; }
  bool hasGainMode(int, size_t) const override { return true; }
  bool hasFrequencyCorrection(int, size_t) const override { return true; }
  double getSampleRate(int, size_t) const override { return rate_hz_; }
  double getFrequency(int, size_t) const override { return freq_hz_; }
  double getGain(int, size_t) const override { return gain_db_; }

  void setAntenna(int, size_t, const std::string& name) override { note("antenna", name); }
  void setGainMode(int, size_t, bool automatic) override { note("agc", automatic); }
  void setGain(int, size_t, double db) override { note("gain", gain_db_ = db); }
  void setFrequencyCorrection(int, size_t, double ppm) override { note("ppm", ppm_ = ppm); }
  void setFrequency(int, size_t, double hz, const Kwargs&) override { note("freq", freq_hz_ = hz); }

  std::string getNativeStreamFormat(int, size_t, double& full_scale) const override {
    full_scale = full_scale_;
    return "CS16";
  }

  SoapySDR::ArgInfoList getSettingInfo() const override {
    SoapySDR::ArgInfoList listed{setting("pack", ArgInfo::BOOL),
                                 setting("level", ArgInfo::INT, {}, {1, 9})};
    if (!tee_.empty()) listed.push_back(setting(tee_, ArgInfo::BOOL));
    return listed;
  }
  SoapySDR::ArgInfoList getSettingInfo(int, size_t) const override {
    return {setting("filter", ArgInfo::STRING, {"wide", "narrow"})};
  }
  void writeSetting(const std::string& key, const std::string& value) override { note(key, value); }
  void writeSetting(int, size_t channel, const std::string& key,
                    const std::string& value) override {
    note(key + std::to_string(channel), value);
  }

  std::vector<double> listSampleRates(int, size_t) const override {
    return echo_.empty() ? std::vector<double>{} : std::vector<double>{1000, 3000};
  }

  /// It has only whole thousands.
  void setSampleRate(int, size_t, double hz) override {
    note("rate", rate_hz_ = echo_.empty() ? 1000 * std::round(hz / 1000) : hz);
  }

  SoapySDR::Stream* setupStream(int, const std::string&, const std::vector<size_t>& channels,
                                const Kwargs&) override {
    channels_ = channels.size();
    return reinterpret_cast<SoapySDR::Stream*>(this);
  }

  int activateStream(SoapySDR::Stream*, int flags, long long time_ns, size_t) override {
    const bool timed = (flags & SOAPY_SDR_HAS_TIME) != 0;
    if (start_ != "timed") return timed ? SOAPY_SDR_NOT_SUPPORTED : 0;
    if (!timed && channels_ > 1) throw std::runtime_error("stream now on multiple channels");
    return timed && (time_ns <= kNowNs || time_ns > kNowNs + 1'000'000'000) ? SOAPY_SDR_TIME_ERROR
                                                                            : 0;
  }

  int readStream(SoapySDR::Stream*, void* const* buffers, size_t room, int& flags,
                 long long& time_ns, long timeout_us) override {
    std::string step;
    if (!std::getline(script_, step, '/')) {
      std::this_thread::sleep_for(std::chrono::microseconds(timeout_us));
      return SOAPY_SDR_TIMEOUT;
    }
    if (step == "fail") {
      SoapySDR::log(SOAPY_SDR_ERROR, "the cable is out");
      return SOAPY_SDR_STREAM_ERROR;
    }
    if (step == "overflow" || step == "slip") {
      next_ += 25;
      return step == "slip" ? 0 : SOAPY_SDR_OVERFLOW;
    }
    flags = clock_speed_ > 0 ? SOAPY_SDR_HAS_TIME : 0;
    time_ns = epoch_ns_ + std::llround(clock_speed_ * static_cast<double>(next_) * 1e9 / rate_hz_);
    const size_t count = std::min<size_t>(std::stoul(step), room);
    for (size_t i = 0; i < count; ++i, ++next_) {
      for (size_t channel = 0; channel < channels_; ++channel) {
        static_cast<std::int16_t*>(buffers[channel])[2 * i] = static_cast<std::int16_t>(next_);
        static_cast<std::int16_t*>(buffers[channel])[2 * i + 1] =
            static_cast<std::int16_t>(channel);
      }
    }
    return static_cast<int>(count);
  }

 private:
  template <class Value>
  void note(const std::string& name, const Value& value) {
    journal_ << name << '=' << value << ' ' << std::flush;
  }

  std::istringstream script_;
  std::ofstream journal_;
  double clock_speed_;
  long long epoch_ns_;
  double full_scale_;
  std::string echo_;
  std::string start_;
  std::string tee_;
  double ppm_ = 0;
  double rate_hz_ = 0;
  double freq_hz_ = 0;
  double gain_db_ = 0;
  size_t channels_ = 0;
  std::int64_t next_ = 0;
};

const SoapySDR::Registry kRegistration(
    "scripted", [](const Kwargs& args) { return SoapySDR::KwargsList{args}; },
    [](const Kwargs& args) -> SoapySDR::Device* {
      if (args.contains("unplugged")) throw std::runtime_error("no such radio");
      return new ScriptedRadio(args);
    },
    SOAPY_SDR_ABI_VERSION);

}  // namespace
