#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace chirpd::dsp {

/// A search that cannot run as it is set. what() starts with the setting's name, so that a caller
/// can put a file and line in front of it.
class SettingError : public std::invalid_argument {
 public:
  SettingError(std::string setting, const std::string& problem)
      : std::invalid_argument(setting + " " + problem), setting_(std::move(setting)) {}

  /// The name as users type it, such as `fft-size`.
  [[nodiscard]] const std::string& setting() const { return setting_; }

 private:
  std::string setting_;
};

/// A failed CUDA or cuFFT call, named in what(). The process cannot count on the GPU afterwards.
class GpuError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace chirpd::dsp
