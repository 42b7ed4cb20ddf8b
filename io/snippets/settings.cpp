#include "io/snippets/settings.hpp"

#include "dsp/core/settings/codecs.hpp"

namespace chirpd::io {

dsp::SettingList snippet_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::service, dsp::Scope::process,
      {
          {.name = "snippets",
           .value_name = "FOLDER",
           .help = "Where the samples around each detection are saved, as SigMF.",
           .value = stored_in(&SnippetSettings::path, path_or_off()),
           .reload = dsp::Reload::restart},
          {"snippet-limit", "SIZE", "The disk that snippets may use. The oldest make room.",
           stored_in(&SnippetSettings::limit_bytes,
                     number<std::uint64_t>({dsp::Unit::bytes, 0x1p20, 0x1p60}))},
      });
}

}  // namespace chirpd::io
