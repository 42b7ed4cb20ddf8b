#include "config/mmwave_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include <nlohmann/json.hpp>

#include "config/mmwave.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::config {
namespace {

using Json = nlohmann::json;

struct RecorderPath {
  std::string path{};
};

/// A value of a file, which knows its name for messages. It keeps the references.
class JsonNode {
 public:
  JsonNode(const Json& value, std::string name, const std::string& path)
      : value_(&value), name_(std::move(name)), path_(&path) {}

  [[nodiscard]] Error refusal(std::string_view problem) const {
    return error_at({*path_}, fmt::format("{} {}", name_, problem));
  }
  void refuse_if(bool unsupported, std::string_view what) const {
    if (unsupported) throw refusal(fmt::format("{}, which is not supported.", what));
  }

  [[nodiscard]] bool has(const char* key) const { return value_->contains(key); }

  [[nodiscard]] JsonNode operator[](const char* key) const {
    if (!has(key)) throw refusal(fmt::format("has no {}.", key));
    return {value_->at(key), key, *path_};
  }

  [[nodiscard]] std::vector<JsonNode> items() const {
    if (!value_->is_array()) throw refusal("must be a list.");
    std::vector<JsonNode> all;
    for (const Json& item : *value_) all.emplace_back(item, "an entry of " + name_, *path_);
    return all;
  }

  /// In lower case.
  [[nodiscard]] std::string word() const {
    if (!value_->is_string()) throw refusal("must be a string.");
    return dsp::lower(value_->get<std::string>());
  }

  /// Masks are written as strings, such as "0xF".
  [[nodiscard]] double number() const {
    if (value_->is_number()) return value_->get<double>();
    const std::string text = value_->is_string() ? word() : "";
    const bool hex = text.starts_with("0x");
    const char* last = text.data() + text.size();
    unsigned whole = 0;
    const auto [end, error] =
        std::from_chars(text.data() + (hex ? 2 : 0), last, whole, hex ? 16 : 10);
    if (error != std::errc{} || end != last) throw refusal("must be a number.");
    return whole;
  }

  /// The numbers under these keys, with a space before each.
  [[nodiscard]] std::string numbers(std::initializer_list<const char*> keys) const {
    std::string text;
    for (const char* key : keys) text += fmt::format(" {}", (*this)[key].number());
    return text;
  }

 private:
  const Json* value_;
  std::string name_;
  const std::string* path_;
};

Json parsed_json(std::string_view text, const std::string& path) {
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    throw error_at({path, 1 + static_cast<int>(std::ranges::count(before, '\n'))},
                   "this is not valid JSON.");
  } catch (const Json::out_of_range&) {
    throw error_at({path}, "a number is too large.");
  }
}

std::string studio_chirps(const JsonNode& radio) {
  std::string text;
  for (const JsonNode& entry : radio["rlProfiles"].items()) {
    const JsonNode profile = entry["rlProfileCfg_t"];
    text += fmt::format("profileCfg{} 0 0{} 0{} 0 0 0\n",
                        profile.numbers({"profileId", "startFreqConst_GHz", "idleTimeConst_usec",
                                         "adcStartTimeConst_usec", "rampEndTime_usec"}),
                        profile.numbers({"freqSlopeConst_MHz_usec"}),
                        profile.numbers({"numAdcSamples", "digOutSampleRate"}));
  }
  for (const JsonNode& entry : radio["rlChirps"].items()) {
    text += fmt::format(
        "chirpCfg{}\n",
        entry["rlChirpCfg_t"].numbers({"chirpStartIdx", "chirpEndIdx", "profileId",
                                       "startFreqVar_MHz", "freqSlopeVar_KHz_usec",
                                       "idleTimeVar_usec", "adcStartTimeVar_usec", "txEnable"}));
  }
  return text + fmt::format("frameCfg{} 1 0\n", radio["rlFrameCfg_t"].numbers(
                                                    {"chirpStartIdx", "chirpEndIdx", "numLoops",
                                                     "numFrames", "framePeriodicity_msec"}));
}

}  // namespace

dsp::Setting recorder_config_setting() {
  return {
      .name = "recorder-config",
      .value_name = "FILE",
      .help =
          "The JSON file that TI's command-line recorder for the DCA1000 was run with, or none. It "
          "sets layout, which the recorder's reorderEnable changes.",
      .value = stored_in(&RecorderPath::path, dsp::codecs::text_up_to(dsp::codecs::kMaxPathBytes)),
      .topic = dsp::Topic::detector,
      .detectors = {kSensorDetector}};
}

bool looks_like_json(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return start != std::string_view::npos && text[start] == '{';
}

std::string commands_from_studio(std::string_view text, const std::string& path) {
  const Json json = parsed_json(text, path);
  const JsonNode file(json, "the file", path);
  if (file.has("DCA1000Config"))
    throw file.refusal("describes a recorder, not a sensor. Give it as recorder-config.");
  if (!file.has("mmWaveDevices"))
    throw file.refusal("has no mmWaveDevices. Of mmWave Studio's files, give the .mmwave.json.");
  const std::vector<JsonNode> devices = file["mmWaveDevices"].items();
  if (devices.empty()) throw file.refusal("lists no sensor.");
  file.refuse_if(devices.size() > 1, "sets up a cascade of sensors");

  const JsonNode radio = devices[0]["rfConfig"];
  const std::string waveform = radio.has("waveformType") ? radio["waveformType"].word() : "";
  radio.refuse_if(waveform.starts_with("adv"), "sets up advanced frames");
  radio.refuse_if(waveform.starts_with("cont"), "sets up a continuous wave");
  radio.refuse_if(radio.has("rlBpmChirps") && !radio["rlBpmChirps"].items().empty(),
                  "sets up binary phase modulation");
  const JsonNode capture = devices[0]["rawDataCaptureConfig"];
  const JsonNode packets = capture["rlDevDataPathCfg_t"];
  packets.refuse_if(
      packets["transferFmtPkt0"].number() != 1 ||
          (packets.has("transferFmtPkt1") && packets["transferFmtPkt1"].number() != 0),
      "puts chirp parameters or quality reports among the samples");

  const JsonNode adc = radio["rlAdcOutCfg_t"]["fmt"];
  return fmt::format(
      "channelCfg{}\nadcCfg{}\nadcbufCfg -1 {}{} 1\n{}",
      radio["rlChanCfg_t"].numbers({"rxChannelEn", "txChannelEn", "cascading"}),
      adc.numbers({"b2AdcBits", "b2AdcOutFmt"}), adc["b2AdcOutFmt"].number() == 0 ? 1 : 0,
      capture["rlDevDataFmtCfg_t"].numbers({"iqSwapSel", "chInterleave"}), studio_chirps(radio));
}

void apply_recorder_config(std::string_view text, const std::string& path,
                           std::vector<Assignment>& settings) {
  const Json json = parsed_json(text, path);
  const JsonNode card = JsonNode(json, "the file", path)["DCA1000Config"];
  card.refuse_if(card.has("dataLoggingMode") && card["dataLoggingMode"].word() != "raw",
                 "logs data with headers, in multi mode");
  card.refuse_if(card.has("dataFormatMode") && card["dataFormatMode"].number() != 3,
                 "has a dataFormatMode of other than 16 bits");
  const JsonNode format = card["dataFormatConfig"];
  format.refuse_if(format.has("MSBToggle") && format["MSBToggle"].number() != 0,
                   "turns on MSBToggle");

  const double mode = card["lvdsMode"].number();
  if (mode != 1 && mode != 2)
    throw card["lvdsMode"].refusal("must be 1 for four lanes, or 2 for two.");
  const std::string lanes = mode == 1 ? "dca1000-4lane" : "dca1000-2lane";
  // The recorder reorders unless it is told not to.
  const bool reorders = !format.has("reorderEnable") || format["reorderEnable"].number() != 0;
  for (const Assignment& sensor : settings) {
    if (sensor.name == "layout" && sensor.value != lanes) {
      throw card["lvdsMode"].refusal(fmt::format("stands for {}, but {} sets the sensor up for {}.",
                                                 lanes, dsp::printable(sensor.origin.file),
                                                 sensor.value));
    }
    format.refuse_if(reorders && sensor.name == "format" && sensor.value == "ri16",
                     "has reorderEnable for real samples");
  }
  std::erase_if(settings, [](const Assignment& sensor) { return sensor.name == "layout"; });
  settings.push_back({"layout", !reorders ? lanes : mode == 1 ? "interleaved" : "planar", {path}});
}

void check_card_order(const StreamSettings& stream, std::string_view packets, bool needs_layout) {
  const dsp::PulseLayout layout = stream.get<dsp::RangeDopplerSearch>().layout;
  if (stream.detector().name != kSensorDetector || layout == dsp::PulseLayout::dca1000_two_lane ||
      layout == dsp::PulseLayout::dca1000_four_lane) {
    return;
  }
  const std::string recorder = dsp::lower(dsp::trim(stream.get<RecorderPath>().path));
  if (!recorder.empty() && recorder != "none") {
    throw stream.origins.locate(
        "recorder-config",
        fmt::format("recorder-config has reorderEnable, but {} has the card's own packets, which "
                    "no recorder has reordered.\n  Leave recorder-config out.",
                    packets));
  }
  if (needs_layout && !stream.origins.by_name.contains("layout")) {
    throw stream.origins.locate(
        "detector", fmt::format("layout is not set, and {} has a DCA1000's packets.\n  Set "
                                "radar-config, or layout to dca1000-2lane or dca1000-4lane.",
                                packets));
  }
}

}  // namespace chirpd::config
