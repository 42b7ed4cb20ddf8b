#include "io/sources/soapy/driver/soapy_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "io/sources/radio/radio.hpp"
#include "io/sources/radio/settings.hpp"
#include "io/sources/soapy/kind.hpp"

namespace chirpd::io {
namespace {

using SoapySDR::ArgInfo;
using SoapySDR::ArgInfoList;

constexpr const char* kDirectSamplingKey = "direct_samp";

/// Of RTL-SDR and Airspy, bladeRF, HackRF, and SDRplay.
constexpr std::array kBiasTeeKeys{"biastee", "biastee_rx", "bias_tx", "biasT_ctrl"};

/// Null if it is not listed.
const ArgInfo* find_key(const ArgInfoList& listed, const std::string& key) {
  const auto found = std::ranges::find(listed, key, &ArgInfo::key);
  return found == listed.end() ? nullptr : &*found;
}

/// chirpd's own setting would silently overrule these.
void refuse_if_owned(const std::string& key, std::string_view place) {
  const bool bias_tee = std::ranges::count(kBiasTeeKeys, key) > 0;
  if (!bias_tee && key != kDirectSamplingKey) return;
  throw RadioError(fmt::format("{} holds {}; set {} in its place", place, key,
                               bias_tee ? "bias-tee" : "direct-sampling"));
}

void check_value(const ArgInfo& info, const std::string& value) {
  const auto require = [&](bool holds, std::string_view allowed) {
    if (holds) return;
    throw RadioError(fmt::format("driver-settings gives {} the value \"{}\", and it takes {}",
                                 info.key, value, allowed));
  };
  if (!info.options.empty()) {
    require(std::ranges::count(info.options, value) > 0,
            fmt::format("one of: {}", fmt::join(info.options, ", ")));
  } else if (info.type == ArgInfo::BOOL) {
    require(value == "true" || value == "false", "true or false");
  } else if (info.type != ArgInfo::STRING) {
    char* end = nullptr;
    const double number = std::strtod(value.c_str(), &end);
    require(!value.empty() && *end == '\0' && std::isfinite(number), "a number");
    require(info.type != ArgInfo::INT || number == std::round(number), "a whole number");
    const double low = info.range.minimum();
    const double high = info.range.maximum();
    require(low == high || (number >= low && number <= high),
            fmt::format("{:g} to {:g}", low, high));
  }
}

std::string keys_of(const ArgInfoList& of_device, const ArgInfoList& of_channel) {
  std::vector<std::string_view> keys;
  for (const ArgInfoList* listed : {&of_device, &of_channel}) {
    for (const ArgInfo& info : *listed) keys.emplace_back(info.key);
  }
  return keys.empty() ? "none" : fmt::format("{}", fmt::join(keys, ", "));
}

}  // namespace

void write_driver_settings(SoapySDR::Device& device, const dsp::Values& values,
                           std::size_t channels) {
  const auto& options = values.get<RadioSettings>();
  const ArgInfoList of_device = device.getSettingInfo();
  const ArgInfoList of_channel = device.getSettingInfo(SOAPY_SDR_RX, 0);
  for (const auto& [key, value] : SoapySDR::KwargsFromString(soapy_arguments(values))) {
    refuse_if_owned(key, "input");
  }
  if (options.direct_sampling != 0) {
    if (find_key(of_device, kDirectSamplingKey) == nullptr) {
      throw RadioError("the driver has no direct sampling; leave direct-sampling out");
    }
    device.writeSetting(kDirectSamplingKey, std::to_string(options.direct_sampling));
  }
  for (const auto& [key, value] : values.get<SoapySettings>().driver_settings) {
    refuse_if_owned(key, "driver-settings");
    if (const ArgInfo* info = find_key(of_device, key)) {
      check_value(*info, value);
      device.writeSetting(key, value);
    } else if (const ArgInfo* channel_info = find_key(of_channel, key)) {
      check_value(*channel_info, value);
      for (std::size_t channel = 0; channel < channels; ++channel) {
        device.writeSetting(SOAPY_SDR_RX, channel, key, value);
      }
    } else {
      throw RadioError(fmt::format("driver-settings holds {}, which is not among the driver's: {}",
                                   key, keys_of(of_device, of_channel)));
    }
  }
}

void switch_bias_tee(SoapySDR::Device& device, bool on) {
  const ArgInfoList listed = device.getSettingInfo();
  for (const char* key : kBiasTeeKeys) {
    if (find_key(listed, key) == nullptr) continue;
    device.writeSetting(key, std::string(on ? "true" : "false"));
    return;
  }
  if (on) {
    throw RadioError(
        "the driver has no bias tee that chirpd knows; leave bias-tee out, or name the driver's "
        "key in driver-settings");
  }
}

}  // namespace chirpd::io
