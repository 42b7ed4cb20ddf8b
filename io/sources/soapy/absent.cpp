// Stands in for soapy_radio.cpp in a build without SoapySDR.
#include "io/sources/soapy/soapy_radio.hpp"

namespace chirpd::io {

bool has_soapy() { return false; }

std::unique_ptr<Radio> open_soapy(const RadioOptions& /*options*/, const Presumed& /*samples*/,
                                  const Warn& /*warn*/) {
  throw RadioError("this chirpd was built without SoapySDR");
}

}  // namespace chirpd::io
