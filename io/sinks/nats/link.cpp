#include "io/sinks/nats/link.hpp"

#include <fmt/core.h>
#include <nats/nats.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "dsp/core/settings/text.hpp"
#include "io/sinks/nats/answer.hpp"
#include "io/sinks/nats/kind.hpp"

namespace chirpd::io::nats {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};
template <class T, void (*Destroy)(T*)>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

namespace {

using Json = nlohmann::json;

constexpr int kPullMessages = 256;
constexpr std::chrono::milliseconds kPullTime(1000);

using Message = Owned<natsMsg, natsMsg_Destroy>;

/// Calls one of the library's functions that give a new handle through their first argument.
template <class Handle, class... Parameters>
natsStatus fill(Handle& handle, natsStatus (*make)(typename Handle::pointer*, Parameters...),
                std::type_identity_t<Parameters>... arguments) {
  typename Handle::pointer made = nullptr;
  const natsStatus status = make(&made, arguments...);
  handle.reset(made);
  return status;
}

void require(natsStatus status, std::string_view what) {
  if (status == NATS_OK) return;
  natsStatus latest = NATS_OK;
  const char* detail = nats_GetLastError(&latest);
  std::string_view why =
      latest == status && detail != nullptr ? detail : natsStatus_GetText(status);
  if (const std::size_t place = why.find("): "); why.starts_with('(') && place != why.npos)
    why.remove_prefix(place + 3);  // The library's own file and line.
  throw Failure(fmt::format("{}: {}", what, why));
}

std::string_view data_of(const Message& message) {
  return {natsMsg_GetData(message.get()),
          static_cast<std::size_t>(natsMsg_GetDataLength(message.get()))};
}

void set_access(natsOptions* options, const BrokerSettings& settings) {
  const Login login = read_login(settings.credentials);
  natsStatus status = NATS_OK;
  if (login.kind == Login::Kind::jwt) {
    status =
        natsOptions_SetUserCredentialsFromFiles(options, settings.credentials.c_str(), nullptr);
  } else if (login.kind == Login::Kind::password) {
    status = natsOptions_SetUserInfo(options, login.name.c_str(), login.password.c_str());
  } else if (login.kind == Login::Kind::word) {
    status = natsOptions_SetToken(options, login.name.c_str());
  }
  require(status, kNats.credentials_setting);
  if (kNats.uses_tls(settings)) require(natsOptions_SetSecure(options, true), "TLS");
  if (!settings.ca.empty())
    require(natsOptions_LoadCATrustedCertificates(options, settings.ca.c_str()), kNats.ca_setting);
  if (!settings.cert.empty()) {
    require(natsOptions_LoadCertificatesChain(options, settings.cert.c_str(), settings.key.c_str()),
            kNats.cert_setting);
  }
}

}  // namespace

struct Link::Handles {
  Owned<natsConnection, natsConnection_Destroy> connection;
  Owned<natsSubscription, natsSubscription_Destroy> inbox;

  /// What the server last complained of, such as a permission, says more than a timeout.
  void expect(natsStatus status, std::string_view what) const {
    if (status == NATS_OK) return;
    const char* complaint = nullptr;
    if (natsConnection_GetLastError(connection.get(), &complaint) == NATS_NOT_PERMITTED)
      throw Failure(fmt::format("{}: {}", what, complaint));
    if (status == NATS_NO_RESPONDERS)
      throw Failure(fmt::format("{}: JetStream is off, or has no leader", what));
    if (status == NATS_TIMEOUT) throw Failure(fmt::format("{}: no answer in time", what));
    require(status, what);
  }

  /// The library's own calls for these lack `next_by_subj`, and change shape between releases.
  [[nodiscard]] Answer ask(std::string_view verb, const Json& body,
                           std::optional<int> foreseen = {}) const {
    const std::string subject = fmt::format("$JS.API.{}.CHIRPD", verb);
    Message answer;
    expect(fill(answer, natsConnection_RequestString, connection.get(), subject.c_str(),
                body.is_null() ? "" : body.dump().c_str(), kPatience.count()),
           subject);
    return {data_of(answer), subject, foreseen};
  }
};

Link::Link(const BrokerSettings& settings, const std::string& name,
           const std::vector<std::string>& peers)
    : handles_(std::make_unique<Handles>()) {
  std::vector<std::string> urls = peers;
  for (const std::string_view url : dsp::split(settings.address, ',')) urls.emplace_back(url);
  std::vector<const char*> servers(urls.size());
  std::ranges::transform(urls, servers.begin(), [](const std::string& url) { return url.c_str(); });

  Owned<natsOptions, natsOptions_Destroy> options;
  require(fill(options, natsOptions_Create), "libnats");
  natsOptions* const o = options.get();
  for (const natsStatus status : {
           natsOptions_SetServers(o, servers.data(), static_cast<int>(servers.size())),
           natsOptions_SetName(o, name.c_str()),
           natsOptions_SetAllowReconnect(o, false),
           natsOptions_SetTimeout(o, kPatience.count()),
           natsOptions_SetWriteDeadline(o, kPatience.count()),
           natsOptions_SetPingInterval(o, 5 * kPatience.count()),
           natsOptions_SetFailRequestsOnDisconnect(o, true),
           // The library's own handler writes to stderr.
           natsOptions_SetErrorHandler(
               o, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr),
       }) {
    require(status, "libnats");
  }
  set_access(o, settings);
  require(fill(handles_->connection, natsConnection_Connect, o), "cannot connect");

  Owned<natsInbox, natsInbox_Destroy> inbox;
  require(fill(inbox, natsInbox_Create), "libnats");
  inbox_ = fmt::format("{}.", static_cast<const char*>(inbox.get()));
  handles_->expect(fill(handles_->inbox, natsConnection_SubscribeSync, handles_->connection.get(),
                        (inbox_ + '*').c_str()),
                   "subscribing");
}

Link::~Link() = default;

void Link::learn_peers(std::vector<std::string>& peers) const {
  char** urls = nullptr;
  int count = 0;
  require(natsConnection_GetDiscoveredServers(handles_->connection.get(), &urls, &count),
          "libnats");
  peers.insert(peers.end(), urls, urls + count);
  for (char* url : std::span(urls, static_cast<std::size_t>(count))) std::free(url);
  std::free(static_cast<void*>(urls));
  if (peers.size() > kMaxServers) peers.erase(peers.begin(), peers.end() - kMaxServers);
}

void Link::check() const {
  if (natsConnection_IsClosed(handles_->connection.get())) throw Failure("the connection is lost");
}

std::optional<StreamState> Link::state() {
  return handles_->ask("STREAM.INFO", {}, JSStreamNotFoundErr)
      .state(static_cast<std::size_t>(natsConnection_GetMaxPayload(handles_->connection.get())));
}

void Link::make_stream() {
  for (const int replicas : {3, 1}) {
    const Json config{{"name", "CHIRPD"},
                      {"subjects", Json::array({"chirpd.>"})},
                      {"storage", "file"},
                      {"num_replicas", replicas}};
    if (!handles_->ask("STREAM.CREATE", config, JSStreamReplicasNotSupportedErr)
             .is_foreseen_error())
      return;
  }
}

std::optional<Stored> Link::last(const std::string& subject) {
  return handles_->ask("STREAM.MSG.GET", {{"last_by_subj", subject}}, JSNoMessageFoundErr)
      .message();
}

std::optional<Stored> Link::first_above(std::uint64_t index, const std::string& subject) {
  return handles_
      ->ask("STREAM.MSG.GET", {{"seq", index + 1}, {"next_by_subj", subject}}, JSNoMessageFoundErr)
      .message();
}

void Link::erase(std::uint64_t index) {
  static_cast<void>(handles_->ask("STREAM.MSG.DELETE", {{"seq", index}, {"no_erase", true}}));
}

void Link::publish(const std::string& subject, std::string_view data, const std::string& id,
                   Batch batch) {
  Message message;
  require(fill(message, natsMsg_Create, subject.c_str(),
               (inbox_ + std::to_string(published_++)).c_str(), data.data(),
               static_cast<int>(data.size())),
          "libnats");
  require(natsMsgHeader_Set(message.get(), "Nats-Msg-Id", id.c_str()), "libnats");
  require(natsMsgHeader_Set(message.get(), kBatchHeader,
                            fmt::format("{} {}", batch.first_seq, batch.floor).c_str()),
          "libnats");
  handles_->expect(natsConnection_PublishMsg(handles_->connection.get(), message.get()), "sending");
}

Link::Receipt Link::receipt() {
  Message answer;
  handles_->expect(fill(answer, natsSubscription_NextMsg, handles_->inbox.get(), kPatience.count()),
                   "storing");
  return {number_in(std::string_view(natsMsg_GetSubject(answer.get())).substr(inbox_.size())),
          Answer(data_of(answer), "storing").index()};
}

void Link::start_reading(const std::string& subject, std::uint64_t index, Timestamp time) {
  Json config{{"ack_policy", "none"},
              {"filter_subject", subject},
              {"inactive_threshold", std::chrono::nanoseconds(5 * kPatience).count()},
              {"mem_storage", true}};
  if (index > 0) {
    config.update({{"deliver_policy", "by_start_sequence"}, {"opt_start_seq", index}});
  } else {
    config.update({{"deliver_policy", "by_start_time"}, {"opt_start_time", to_string(time)}});
  }
  consumer_ =
      handles_->ask("CONSUMER.CREATE", {{"stream_name", "CHIRPD"}, {"config", config}}).consumer();
}

std::optional<Stored> Link::read(std::chrono::milliseconds patience) {
  if (asked_ == 0) {
    const Json pull{{"batch", kPullMessages},
                    {"expires", std::chrono::nanoseconds(kPullTime).count()}};
    handles_->expect(
        natsConnection_PublishRequestString(
            handles_->connection.get(), ("$JS.API.CONSUMER.MSG.NEXT.CHIRPD." + consumer_).c_str(),
            (inbox_ + "pull").c_str(), pull.dump().c_str()),
        "reading");
    asked_ = kPullMessages;
  }
  Message message;
  const natsStatus status =
      fill(message, natsSubscription_NextMsg, handles_->inbox.get(), patience.count());
  silence_ = status == NATS_TIMEOUT ? silence_ + patience : std::chrono::milliseconds();
  if (status == NATS_TIMEOUT && silence_ < kPullTime + kPatience) return std::nullopt;
  handles_->expect(status, "reading");

  const char* reply = natsMsg_GetReply(message.get());
  if (reply == nullptr) {  // The pull has expired.
    asked_ = 0;
    return std::nullopt;
  }
  --asked_;
  Owned<jsMsgMetaData, jsMsgMetaData_Destroy> place;
  require(fill(place, natsMsg_GetMetaData, message.get()), "reading");
  if (place->Sequence.Consumer != ++read_) throw Failure("reading: a message went astray");
  const char* batch = nullptr;
  return Stored{place->Sequence.Stream,
                natsMsg_GetSubject(message.get()),
                std::string(data_of(message)),
                natsMsgHeader_Get(message.get(), kBatchHeader, &batch) == NATS_OK
                    ? parse_batch(batch)
                    : Batch{},
                {place->Timestamp / 1'000'000'000,
                 static_cast<std::int32_t>(place->Timestamp % 1'000'000'000)}};
}

}  // namespace chirpd::io::nats
