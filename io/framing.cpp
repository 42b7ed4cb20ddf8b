#include "io/framing.hpp"

#include <string_view>
#include <utility>

namespace chirpd::io {
namespace {

std::string_view text_of(Frame frame) {
  return {reinterpret_cast<const char*>(frame.data()), frame.size()};
}

/// With `pass_tags`, GNU Radio starts a message with u16 0x5FF0, u8 1, a u64 offset and a u64 count
/// of tags. The count's top half is zero, which samples that match by chance would seldom be.
bool has_gnu_radio_tags(Frame frame) {
  using namespace std::string_view_literals;
  const std::string_view bytes = text_of(frame);
  return bytes.size() >= 19 && bytes.starts_with("\xF0\x5F\x01"sv) &&
         bytes.substr(15, 4) == "\0\0\0\0"sv;
}

}  // namespace

Unframer::Unframer(Framing framing, std::string key) : framing_(framing), key_(std::move(key)) {}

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
  if (frames.size() == 2) {
    message.header = parse_header(text_of(frames.front()));
  } else if (framing_ == Framing::automatic && has_gnu_radio_tags(message.payload)) {
    throw BadMessage(
        "it starts with GNU Radio's tags, which chirpd does not read; turn pass_tags off, or set "
        "framing to bare if these are samples");
  }
  if (!message.payload.empty()) framing_ = Framing::bare;
  return message;
}

}  // namespace chirpd::io
