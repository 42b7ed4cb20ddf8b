#pragma once

#include <string>
#include <string_view>

#include "io/events/event.hpp"

namespace chirpd::chirpctl {

/// The same for every detector. New columns only ever go at the end.
inline constexpr std::string_view kCsvHeader =
    "stream,segment,detector,track,final,time,sample,samples,duration_s,snr_db,sigma,power_dbfs,"
    "freq_hz,offset_hz,chirp_rate_hz_s,dm,frame,range_m,velocity_m_s\r\n";

/// A detection's row, with its line end. Empty for any other event.
[[nodiscard]] std::string csv_row(const io::Event& event);

}  // namespace chirpd::chirpctl
