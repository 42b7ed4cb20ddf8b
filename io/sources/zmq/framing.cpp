#include "io/sources/zmq/framing.hpp"

#include <string_view>
#include <utility>

namespace chirpd::io {
namespace {

std::string_view text_of(Frame frame) {
  return {reinterpret_cast<const char*>(frame.data()), frame.size()};
}

Header read_header(std::string_view text) {
  try {
    return parse_header(text);
  } catch (const BadMessage& problem) {
    if (text.find('{') != std::string_view::npos) throw;
    throw BadMessage(std::string(problem.what()) +
                     "; if the first frame is a topic or a GNU Radio sink's key, set key to it");
  }
}

}  // namespace

Unframer::Unframer(Framing framing, std::string key)
    : framing_(framing), key_(std::move(key)), inferred_(framing == Framing::automatic) {}

Unframed Unframer::read(std::span<const Frame> frames) {
  if (!key_.empty() && !frames.empty() && text_of(frames.front()) == key_) {
    frames = frames.subspan(1);
  }
  if (frames.empty()) return {};
  if (frames.size() > 2) {
    throw BadMessage(
        "it has too many frames; send samples, or a header and then samples, and set key if a "
        "topic comes first");
  }
  Unframed message{.header = {}, .payload = frames.back()};
  const bool tagged = has_gnuradio_header(message.payload);
  if (frames.size() == 2) {
    message.header = read_header(text_of(frames.front()));
  } else if (framing_ == Framing::gnuradio || (framing_ == Framing::automatic && tagged)) {
    message.gnuradio = parse_gnuradio_header(message.payload);
    message.payload = message.payload.subspan(message.gnuradio->bytes);
    framing_ = Framing::gnuradio;
  } else if (tagged && inferred_) {
    message.doubt =
        "a message starts like GNU Radio's tags, and is searched as samples since the first had "
        "none; if pass_tags is now on, set framing to gnuradio";
  }
  if (framing_ == Framing::automatic && !message.payload.empty()) framing_ = Framing::bare;
  return message;
}

}  // namespace chirpd::io
