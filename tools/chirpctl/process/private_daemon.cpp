#include "tools/chirpctl/process/private_daemon.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> daemon_words(const PrivateFolder& folder,
                                      const std::vector<PrivateDaemon::Stream>& streams,
                                      const std::vector<std::string>& flags) {
  std::string settings;
  for (const auto& [name, search] : streams) {
    settings += fmt::format("[stream.{}]\nlisten = \"{}\"\n{}", name, folder.endpoint(name),
                            settings_text(search));
  }
  std::vector<std::string> words{find_program("chirpd"),
                                 "--config=" + folder.write("chirpd.conf", settings)};
  for (const char* name : {"publish", "control"}) {
    words.push_back(fmt::format("--{}={}", name, folder.endpoint(name)));
  }
  words.insert(words.end(), flags.begin(), flags.end());
  return words;
}

}  // namespace

std::string find_program(const std::string& name) {
  std::error_code ignored;
  std::vector<fs::path> folders{fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  if (const char* path = std::getenv("PATH")) {
    for (const std::string_view folder : dsp::split(path, ':')) folders.emplace_back(folder);
  }
  folders.emplace_back("/usr/sbin");  // Debian's place for servers is not on a user's PATH.
  for (const fs::path& folder : folders) {
    const fs::path file = folder / name;
    if (!folder.empty() && fs::is_regular_file(file, ignored) &&
        ::access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  throw std::runtime_error(name + " is neither beside chirpctl nor on PATH.");
}

std::string free_loopback_address() {
  zmq::context_t context;
  zmq::socket_t probe(context, zmq::socket_type::pull);
  probe.bind("tcp://127.0.0.1:*");
  return probe.get(zmq::sockopt::last_endpoint).substr(std::string_view("tcp://").size());
}

PrivateFolder::PrivateFolder() {
  constexpr std::size_t kLongestBase = 70;  // A socket's whole path may have 107 bytes.
  const std::string base = fs::temp_directory_path();
  const bool quotable = base.find_first_of("\"\r\n") == std::string::npos;
  path_ = (base.size() <= kLongestBase && quotable ? base : "/tmp") + "/chirpctl-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string PrivateFolder::file(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string PrivateFolder::write(std::string_view name, std::string_view contents) const {
  std::string path = file(name);
  std::ofstream out(path, std::ios::binary);
  if (!(out << contents).flush()) throw std::system_error(errno, std::generic_category(), path);
  return path;
}

std::string settings_text(const dsp::Search& search) {
  std::string text;
  for (const auto& [name, value] : dsp::describe(search)) {
    text += fmt::format("{} = {}\n", name, value);
  }
  return text;
}

PrivateDaemon::PrivateDaemon(const PrivateFolder& folder, const std::vector<Stream>& streams,
                             const std::vector<std::string>& flags)
    : folder_(folder),
      process_(daemon_words(folder, streams, flags), {.err = folder.file("log")}) {}

void PrivateDaemon::check() {
  const auto status = process_.wait({});
  if (!status) return;
  std::string text = fmt::format("chirpd exited with status {}.", *status);
  std::ifstream log(folder_.file("log"));
  for (std::string line; std::getline(log, line);) text += "\n  " + line;
  if (*status == 2) throw config::Error(text);
  throw std::runtime_error(text);
}

}  // namespace chirpd::chirpctl
