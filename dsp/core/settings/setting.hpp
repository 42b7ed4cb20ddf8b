#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/settings/values.hpp"
#include "dsp/core/waveform.hpp"

namespace chirpd::dsp {

/// The headings under which settings are listed, in this order. A command takes those of some.
enum class Topic : std::uint8_t {
  file,
  source,
  samples,
  outputs,
  service,
  access,
  backend,
  search,
  detector,
  reports
};

/// Who shares one value of a setting.
enum class Scope : std::uint8_t { process, source, stream };

/// What it takes to change a setting of a running daemon.
enum class Reload : std::uint8_t {
  live,
  reopen,   ///< The source is closed and opened again.
  restart,  ///< A reload is refused.
};

/// How the files that a value names are found. Either may be empty.
struct Files {
  std::function<std::string(const std::string& path)> locate{};
  std::function<RecordedWaveform(const std::string& path)> read_waveform{};
};

/// Turns one kind of value into text and back.
template <class T>
struct Codec {
  std::string allowed;                                ///< Completes "It takes ...".
  std::function<T(std::string_view)> parse;           ///< Throws BadValue.
  std::function<std::string(const T&)> write;         ///< Reads back exactly. Empty for no value.
  std::function<std::string(const T&)> show = write;  ///< For people.
  std::function<void(const T&)> check{};  ///< For a value that was not parsed. Throws BadValue.
  std::function<void(T&, const Files&)> resolve{};
};

/// A codec, tied to the place where its value is kept.
struct Binding {
  std::string allowed;
  std::string preset;  ///< The default, for people. Empty if there is none.
  std::function<void(std::string_view, Values&, const Files&)> store;  ///< Throws BadValue.
  std::function<std::string(const Values&)> write;
  std::function<void(const Values&)> check;  ///< Throws BadValue.
  std::function<bool(const Values&, const Values&)> same;
};

/// `place` gives the value within a `Part`, constant or not.
template <class Part, class T, class Place>
[[nodiscard]] Binding stored_at(Place place, const Codec<T>& codec) {
  const auto of = [place](const Values& values) -> const T& {
    return std::invoke(place, values.get<Part>());
  };
  return {codec.allowed,
          codec.show(of(Values{})),
          [=](std::string_view text, Values& values, const Files& files) {
            T value = codec.parse(text);
            if (codec.resolve) codec.resolve(value, files);
            std::invoke(place, values.edit<Part>()) = std::move(value);
          },
          [of, write = codec.write](const Values& values) { return write(of(values)); },
          [of, check = codec.check](const Values& values) {
            if (check) check(of(values));
          },
          [of](const Values& a, const Values& b) { return of(a) == of(b); }};
}

template <class Part, class T>
[[nodiscard]] Binding stored_in(T Part::*member, const Codec<T>& codec) {
  return stored_at<Part>(member, codec);
}

/// For the settings of a group, each of which replaces all of one struct.
template <class Part>
[[nodiscard]] Binding stored_whole(const Codec<Part>& codec) {
  return stored_at<Part>(std::identity{}, codec);
}

/// One row of the table behind the flags, the file's keys, `--help`, reloads and the reference
/// page.
struct Setting {
  std::string_view name;
  std::string_view value_name;  ///< Empty for a switch, whose flag needs no value.
  std::string help;
  Binding value;
  std::string_view unset{};  ///< For people: what holds if the default is no value.
  std::string_view group{};  ///< Of the settings in one group, a stream has one.
  Reload reload = Reload::live;
  // These three are usually left to under().
  Topic topic{};
  Scope scope = Scope::stream;
  std::vector<std::string_view> detectors{};  ///< Those that have it. Empty for all.

  [[nodiscard]] bool belongs_to(std::string_view detector) const;

  /// Whether the two are of one group, and some detector has both.
  [[nodiscard]] bool rivals(const Setting& other) const;

  [[nodiscard]] bool is_default(const Values& values) const { return value.same(values, {}); }
};

using SettingList = std::vector<Setting>;

/// The settings, each given this topic and scope.
[[nodiscard]] SettingList under(Topic topic, Scope scope, SettingList settings);

[[nodiscard]] SettingList joined(std::initializer_list<SettingList> lists);

/// The first setting in which the two differ, among those that `counts` picks. Null for none.
[[nodiscard]] const Setting* first_difference(
    std::span<const Setting> settings, const Values& a, const Values& b,
    const std::function<bool(const Setting&)>& counts = {});

}  // namespace chirpd::dsp
