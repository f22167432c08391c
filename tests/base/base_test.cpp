#include <filesystem>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "lungo/random.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

using namespace std::string_literals;

TEST(Error, QuotesThePlaceWithACaretUnderTheCharacter) {
  const auto file = std::make_shared<SourceFile>(SourceFile{"a.prototxt", "x\n\té: 5\n"});
  EXPECT_STREQ(Error({file, 2, 6}, "too many", "use 4").with_note("a fact").what(),
               "error: too many\n  --> a.prototxt:2:6\n2 |  é: 5\n  |     ^\n"
               "note: a fact\nhelp: use 4");
}

TEST(Error, ShowsHiddenCharactersAndCutsLongLines) {
  EXPECT_STREQ(Error("no `a\r\x1b\xff`").what(), "error: no `a\\r\\x1b\\xff`");
  const auto file = std::make_shared<SourceFile>(SourceFile{"a", std::string(100000, 'x')});
  EXPECT_LT(std::string(Error({file, 1, 50000}, "here").what()).size(), 400U);
}

TEST(Shape, CountsInSixtyFourBitsAndRefusesOverflow) {
  EXPECT_EQ((Shape{2, 1024, 1024, 1024}).count(), Index{1} << 31);
  EXPECT_EQ(Shape().count(), 1);
  EXPECT_EQ((Shape{2, 3, 4}).slice(1).append({5}).with(0, 0).str(), "0x4x5");
  EXPECT_TRUE(mentions(error_of([] { Shape({0, 1 << 30, 1 << 30, 1 << 30}); }), {"2^48"}));
  EXPECT_TRUE(mentions(error_of([] { Shape({2, -1}); }), {"2x-1", "negative"}));
}

TEST(Random, HasTheRightMomentsAndIndependentForks) {
  constexpr int kDraws = 100000;
  const Random random(7);
  double uniform = 0;
  double square = 0;
  double product = 0;
  for (Index i = 0; i < kDraws; ++i) {
    uniform += random.uniform(i);
    square += random.normal(i) * random.normal(i);
    product += random.fork(0).normal(i) * random.fork(1).normal(i);
  }
  EXPECT_NEAR(uniform / kDraws, 0.5, 0.005);
  EXPECT_NEAR(square / kDraws, 1, 0.02);
  EXPECT_NEAR(product / kDraws, 0, 0.02);
}

TEST(Text, DecodesWhatEditorsSave) {
  for (const std::string& saved : {"a\nb\xC3\xA9"s,
                                   "\xEF\xBB\xBF"
                                   "a\r\nb\xC3\xA9"s,
                                   "a\rb\xC3\xA9"s,
                                   "\xFF\xFE"
                                   "a\0\r\0\n\0b\0\xE9\0"s,
                                   "\xFE\xFF\0a\0\n\0b\0\xE9"s}) {
    EXPECT_EQ(decode_text(saved), "a\nbé");
  }
}

TEST(Spelling, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> types = {"ReLU", "Convolution", "Pooling"};
  EXPECT_EQ(nearest("relu", types), "ReLU");
  EXPECT_EQ(nearest("Convoltuion", types), "Convolution");
  EXPECT_EQ(nearest("Softmax", types), std::nullopt);
}

TEST(Files, NameTheFirstMissingPart) {
  const ScratchFolder scratch;
  put("examples/mnist/x", "");
  EXPECT_TRUE(mentions(error_of([] { require_path("examples/mnits/train_lmdb", "LMDB"); }),
                       {"there is no `examples/mnits`", "did you mean `mnist`?"}));
}

TEST(Files, RefuseInputPastTheLimit) {
  EXPECT_TRUE(mentions(error_of([] { read_file("/dev/zero", "net", 1024); }), {"limit of 1 KiB"}));
}

TEST(Files, AFailedWriteLeavesNothingBehind) {
  const ScratchFolder scratch;
  put("taken/inside", "kept");
  EXPECT_TRUE(mentions(error_of([] { write_file("taken", "new"); }), {"cannot write `taken`"}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("."), {}), 1);
  write_file("taken/inside", "new", Replaces::output_marked("kept"));
  EXPECT_EQ(contents("taken/inside"), "new");
}

TEST(Progress, TimesResumedWorkFromItsStart) {
  EXPECT_EQ(Progress("Training", "steps", 1000, 400).describe(500, 20),
            "Training [##########          ] 500/1000  5 steps/s  1:40 left");
  EXPECT_EQ(format_bytes(Index{3} << 29), "1.5 GiB");
}

TEST(Progress, GivesAPipedLogTheTimeLeftNowAndThen) {
  using namespace std::chrono_literals;
  testing::internal::CaptureStderr();
  Progress progress("Training", "steps", 1000);
  const auto start = Progress::Clock::now();
  for (int step = 1; step <= 100; ++step)
    progress.update(
        step, [&] { return "loss " + std::to_string(step); }, start + step * 1s);
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(
      mentions(log, {" 10/1000  1 steps/s  16:30 left  loss 10\n", " 70/1000", "loss 70\n"}));
  EXPECT_EQ(log.find(" 11/1000"), std::string::npos);
}

}  // namespace
}  // namespace lungo::test
