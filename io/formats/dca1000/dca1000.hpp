#pragma once

#include <memory>

#include "io/formats/registry.hpp"

// The packets of TI's DCA1000 capture card: in a pcap file, or as TI's recorders store them with
// their sequence numbers.
namespace chirpd::io {

[[nodiscard]] bool is_dca1000(Candidate& candidate);

/// Gives the card's bytes in order, from the start of its capture, with zeros for lost packets.
[[nodiscard]] std::unique_ptr<Recording> open_dca1000(Candidate& candidate);

}  // namespace chirpd::io
