#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/search.hpp"
#include "tools/chirpctl/process/child_process.hpp"

namespace chirpd::chirpctl {

/// Beside chirpctl, or on PATH. Throws std::runtime_error.
[[nodiscard]] std::string find_program(const std::string& name);

/// Such as "127.0.0.1:40123", with a port that was free a moment ago.
[[nodiscard]] std::string free_loopback_address();

/// Holds sockets, settings and logs where no other user can reach them, and goes when we do.
class PrivateFolder {
 public:
  PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  [[nodiscard]] std::string file(std::string_view name) const;
  [[nodiscard]] std::string endpoint(std::string_view name) const { return "ipc://" + file(name); }

  /// Gives the file's path. Throws std::system_error.
  [[nodiscard]] std::string write(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

/// A search as the lines of a settings file.
[[nodiscard]] std::string settings_text(const dsp::Search& search);

/// A chirpd of our own, found beside chirpctl or on PATH. Its endpoints in the folder are
/// `publish`, `control`, and each stream's name.
class PrivateDaemon {
 public:
  struct Stream {
    std::string name;
    dsp::Search search;
  };

  /// Keeps the reference to `folder`. Throws std::runtime_error.
  PrivateDaemon(const PrivateFolder& folder, const std::vector<Stream>& streams,
                const std::vector<std::string>& flags);

  /// If it has exited, throws with its log: config::Error for wrong settings, or else
  /// std::runtime_error.
  void check();

 private:
  const PrivateFolder& folder_;
  ChildProcess process_;
};

}  // namespace chirpd::chirpctl
