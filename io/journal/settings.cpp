#include "io/journal/settings.hpp"

#include "dsp/core/settings/codecs.hpp"

namespace chirpd::io {

dsp::SettingList journal_settings() {
  using namespace dsp::codecs;
  return under(dsp::Topic::service, dsp::Scope::process,
               {
                   {.name = "journal",
                    .value_name = "FILE",
                    .help = "An SQLite file that takes each event before it is published.",
                    .value = stored_in(&JournalSettings::path, path_or_off()),
                    .reload = dsp::Reload::restart},
                   {"journal-limit", "SIZE",
                    "The disk that the journal may use. The oldest events make room.",
                    stored_in(&JournalSettings::limit_bytes,
                              number<std::uint64_t>({dsp::Unit::bytes, 0x1p20, 0x1p60}))},
               });
}

}  // namespace chirpd::io
