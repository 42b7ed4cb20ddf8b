#include "io/keys/certificate.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <random>

#include "tests/scratch_folder.hpp"

namespace chirpd::io {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The test keys of zmq_curve(7).
const KeyPair kManualClient{"Yne@$w-vo<fVvi]a<NY6T1ed:M$fCG*[IaLV{hID",
                            "D:)Q[IlAW!ahhC2ac:9*A}h:p?([4%wOTJ%JR%cs"};
const KeyPair kManualServer{"rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7",
                            "JTKVSB%%)wK0E.X)V>+}o?pNmC{O&4W4b!Ni{Lh6"};

std::string curve_section(const std::string& public_key, const std::string& secret_key = "") {
  return "curve\n    public-key = \"" + public_key + "\"\n" +
         (secret_key.empty() ? "" : "    secret-key = \"" + secret_key + "\"\n");
}

auto is_refused_with(const std::string& words) {
  return ThrowsMessage<CertificateError>(HasSubstr(words));
}

TEST(Certificate, MetadataCommentsAndLineEndsMakeNoDifference) {
  const std::string text =
      "\ufeff#  public-key = \"no\"\r\nmetadata\r\n    public-key = own's\r\n\r\ncurve # here\r\n"
      "    # secret-key = no\r\n\tsecret-key='" +
      kManualClient.secret_key + "' # hush\r    public-key = " + kManualClient.public_key;
  EXPECT_EQ(parse_certificate(text), kManualClient);
}

TEST(Certificate, EachMistakeIsNamed) {
  const std::string& key = kManualClient.public_key;
  const std::vector<std::pair<std::string, std::string>> cases{
      {key, "no public-key"},
      {"curve\n    public-key\n", "line 2 with no value"},
      {"curve\n    public-key = \"" + key, "no closing quote"},
      {curve_section(key.substr(1)), "39 characters"},
      {curve_section("~" + key.substr(1)), "not Z85"},
      {curve_section(std::string(40, '#')), "not Z85"},  // Five of these exceed 32 bits.
      {curve_section(key) + curve_section(key), "second public-key on line 4"},
      {curve_section(key, kManualServer.secret_key), "does not belong"}};
  for (const auto& mistake : cases) {
    EXPECT_THAT([&] { return parse_certificate(mistake.first); }, is_refused_with(mistake.second));
  }
}

TEST(Certificate, AnyKeyReadsBackAsWritten) {
  std::mt19937 random(1);
  const std::string digits = "#=.-:+^!/*?&<>()[]{}@%$0aZ";
  for (int round = 0; round < 2000; ++round) {
    std::string key;
    // A group that starts with a small digit fits in 32 bits.
    while (key.size() < 40) key += digits[1 + random() % 20 - (key.size() % 5 == 0 ? 0 : 1)];
    ASSERT_EQ(parse_certificate(format_certificate({key, ""})), (KeyPair{key, ""}));
  }
}

TEST(Certificate, DamageGivesTheSameKeyOrAnErrorWithNoSecretInIt) {
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text = format_certificate(kManualServer);
    const std::size_t at = random() % text.size();
    const std::size_t removed = random() % 3;
    text.replace(at, removed, random() % 3, static_cast<char>(random()));
    try {
      ASSERT_EQ(parse_certificate(text).public_key, kManualServer.public_key) << text;
    } catch (const CertificateError& error) {
      ++refused;
      ASSERT_THAT(error.what(), testing::Not(HasSubstr(kManualServer.secret_key.substr(9, 8))));
    }
  }
  EXPECT_GT(refused, 500);
}

TEST(Certificate, AFolderGivesItsPublicCertificatesAlone) {
  const test::ScratchFolder folder;
  write_certificates(folder.path("a"), kManualClient);
  folder.write("b.key_secret", format_certificate(kManualServer));
  folder.write(".b.key", format_certificate(kManualServer));
  EXPECT_EQ(read_public_keys(folder.path("")), KeySet{kManualClient.public_key});
  EXPECT_EQ(read_key_pair(folder.path("a.key_secret")), kManualClient);
  EXPECT_THAT([&] { return read_key_pair(folder.path("a.key")); }, is_refused_with("is a public"));
  folder.write("c.key", "?");
  EXPECT_THAT([&] { return read_public_keys(folder.path("")); }, is_refused_with("c.key is no"));
}

TEST(Certificate, APipeAndAHugeFileAreRefusedAtOnce) {
  const test::ScratchFolder folder;
  ASSERT_EQ(::mkfifo(folder.path("pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { return read_public_key(folder.path("pipe")); }, is_refused_with("regular"));
  std::string text = curve_section(kManualClient.public_key);
  text.resize(kMaxKeyFileBytes, '\n');
  EXPECT_EQ(read_public_key(folder.write("full", text)), kManualClient.public_key);
  EXPECT_THAT([&] { return read_public_key(folder.write("over", text + '\n')); },
              is_refused_with("64 KiB"));
}

}  // namespace
}  // namespace chirpd::io
