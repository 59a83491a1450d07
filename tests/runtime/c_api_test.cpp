#include <thread>

#include "core/mapped_file.h"
#include "support/models.h"
#include "ulna/c.h"
#include "ulna/ulna.h"

namespace ulna::testing {
namespace {

bool last_error_has(std::string_view words) {
  return std::string_view(ulna_last_error()).find(words) != std::string_view::npos;
}

TEST(CApi, RunsBytesIntoTheCallersMemory) {
  const SharedBytes file = map_file(ULNA_DEMO_MODEL);
  const ulna_options options{.size = sizeof options, .backends = "reference, cpu"};
  ulna_session* session = nullptr;
  ASSERT_EQ(ulna_load_bytes(file.bytes.data(), file.bytes.size(), &options, &session), ULNA_OK);
  EXPECT_EQ(ulna_input_count(session), 1);

  const Session same(load(ULNA_DEMO_MODEL), {.backends = {"reference"}});
  const Tensor image = RandomModel(0).tensor({DType::f32, {1, 32, 32, 3}});
  const std::array scores{Tensor({DType::f32, {1, 6}})};
  const char* name = nullptr;
  ulna_tensor input{};
  ulna_tensor output{};
  ASSERT_EQ(ulna_describe_input(session, 0, &name, &input), ULNA_OK);
  ASSERT_EQ(ulna_describe_output(session, 0, nullptr, &output), ULNA_OK);
  EXPECT_EQ(name, same.inputs()[0].name);
  input.shape[0] = output.shape[0] = 1;
  input.data = image.mutable_bytes().data();
  output.data = scores[0].mutable_bytes().data();
  ASSERT_EQ(ulna_run_into(session, &input, 1, &output, 1), ULNA_OK) << ulna_last_error();
  EXPECT_TRUE(agree(scores, same.run({image}), 0));
  EXPECT_EQ(ulna_reset_state(session), ULNA_OK);
  ulna_free(session);
}

TEST(CApi, PassesOnTheStateUnlessTheOptionsAreOlderThanThat) {
  ulna_session* session = nullptr;
  const std::array<const char*, 3> pair{"absent", "scores", nullptr};
  ulna_options options{.size = sizeof options, .state = pair.data()};
  EXPECT_EQ(ulna_load(ULNA_DEMO_MODEL, &options, &session), ULNA_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("state absent=scores"));
  options.state = &pair[1];
  EXPECT_EQ(ulna_load(ULNA_DEMO_MODEL, &options, &session), ULNA_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("'scores' has no output"));
  options = {.size = sizeof options, .automatic_state = 1};
  EXPECT_EQ(ulna_load(ULNA_DEMO_MODEL, &options, &session), ULNA_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("name the pairs"));
  options.size = offsetof(ulna_options, automatic_state);
  EXPECT_EQ(ulna_load(ULNA_DEMO_MODEL, &options, &session), ULNA_OK);
  ulna_free(session);
}

TEST(CApi, AnswersMistakesWithAStatusAndAMessage) {
  ulna_session* session = nullptr;
  EXPECT_EQ(ulna_load("absent.onnx", nullptr, &session), ULNA_IO);
  std::jthread([] { EXPECT_STREQ(ulna_last_error(), ""); }).join();
  EXPECT_TRUE(last_error_has("absent.onnx"));
  EXPECT_EQ(ulna_load_bytes("text", 4, nullptr, &session), ULNA_INVALID_MODEL);
  EXPECT_EQ(ulna_load(nullptr, nullptr, &session), ULNA_INVALID_ARGUMENT);
  ulna_options options{.memory_limit = 1};
  EXPECT_EQ(ulna_load(ULNA_DEMO_MODEL, &options, &session), ULNA_INVALID_ARGUMENT);
  EXPECT_TRUE(last_error_has("sizeof(ulna_options)"));
  EXPECT_EQ(session, nullptr);

  options.size = sizeof options;
  options.memory_limit = 0;
  ASSERT_EQ(ulna_load(ULNA_DEMO_MODEL, &options, &session), ULNA_OK);
  EXPECT_EQ(ulna_describe_output(session, 1, nullptr, nullptr), ULNA_INVALID_ARGUMENT);
  float value = 0;
  const std::vector<std::pair<ulna_tensor, std::string_view>> cases{
      {{.rank = 9, .data = &value}, "rank 9"},
      {{.rank = 1, .shape = {-5}, .data = &value}, "not a shape"},
      {{.rank = 1, .shape = {1}}, "null pointer"},
      {{.rank = 1, .shape = {1}, .data = &value}, "must have shape"}};
  for (const auto& [input, cause] : cases) {
    ulna_outputs* outputs = nullptr;
    EXPECT_EQ(ulna_run(session, &input, 1, &outputs), ULNA_INVALID_ARGUMENT);
    EXPECT_TRUE(last_error_has(cause)) << ulna_last_error();
    EXPECT_EQ(ulna_output(outputs, 0), nullptr);
  }
  ulna_free(session);
}

}  // namespace
}  // namespace ulna::testing
