// Stands in for soapy_radio.cpp in a build without SoapySDR.
#include "io/sources/soapy/driver/soapy_radio.hpp"

namespace chirpd::io {

bool has_soapy() { return false; }

std::unique_ptr<Radio> open_soapy(const dsp::Values& /*values*/, const Warn& /*warn*/,
                                  const std::function<bool()>& /*go_on*/) {
  throw RadioError("this chirpd was built without SoapySDR");
}

}  // namespace chirpd::io
